//! Files of certificates and keys, as people have them.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use rustls::RootCertStore;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::model::words;
use crate::sys::threads;
use crate::text::{Block, Lines};

const LARGEST: u64 = 4 * 1024 * 1024;

#[derive(Clone)]
pub struct PemFile {
    /// The option or parameter that named it.
    option: &'static str,
    path: PathBuf,
    /// `None` for a file that may appear during the wait.
    text: Option<Arc<[u8]>>,
}

impl PemFile {
    /// A file that is read when a handshake needs it.
    pub fn read_later(option: &'static str, path: &Path) -> Self {
        Self {
            option,
            path: path.into(),
            text: None,
        }
    }

    /// Reads the file once and for all, so that it may be a pipe.
    pub fn read(option: &'static str, path: &Path, until: Option<Instant>) -> Result<Self> {
        let file = Self::read_later(option, path);
        let text = file.text(until).with_context(|| file.to_string())?;
        Ok(Self {
            text: Some(text),
            ..file
        })
    }

    pub(super) fn is_read(&self) -> bool {
        self.text.is_some()
    }

    pub(super) fn certificates(
        &self,
        until: Option<Instant>,
    ) -> Result<Vec<CertificateDer<'static>>> {
        self.parse(until, |text| {
            let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(text).collect();
            let found = found.ok().context("damaged PEM")?;
            ensure!(!found.is_empty(), "no PEM certificate in it");
            Ok(found)
        })
    }

    pub(super) fn roots(&self, until: Option<Instant>) -> Result<Vec<CertificateDer<'static>>> {
        let roots = self.certificates(until)?;
        let (usable, _) = RootCertStore::empty().add_parsable_certificates(roots.iter().cloned());
        ensure!(usable > 0, "{self}: its certificate is damaged");
        Ok(roots)
    }

    pub(super) fn key(&self, until: Option<Instant>) -> Result<PrivateKeyDer<'static>> {
        self.parse(until, |text| {
            let has = |label: &str| memchr::memmem::find(text, label.as_bytes()).is_some();
            ensure!(
                !has("BEGIN ENCRYPTED PRIVATE KEY") && !has("Proc-Type: 4,ENCRYPTED"),
                "the key is encrypted; decrypt it with 'openssl pkey'"
            );
            ensure!(
                has("PRIVATE KEY"),
                "no PEM private key in it (see --client-key)"
            );
            PrivateKeyDer::from_pem_slice(text)
                .ok()
                .context("damaged PEM")
        })
    }

    fn parse<T>(&self, until: Option<Instant>, parse: impl Fn(&[u8]) -> Result<T>) -> Result<T> {
        let parsed = self.text(until).and_then(|text| parse(&text));
        parsed.with_context(|| self.to_string())
    }

    fn text(&self, until: Option<Instant>) -> Result<Arc<[u8]>> {
        if let Some(text) = &self.text {
            return Ok(text.clone());
        }
        let bytes = threads::read_file(&self.path, LARGEST, until)?;
        Ok(normalize(&bytes).into())
    }
}

impl fmt::Display for PemFile {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {}", self.option, words::path(&self.path))
    }
}

/// Editors and YAML add byte-order marks, UTF-16 and indentation, none of which PEM allows.
fn normalize(bytes: &[u8]) -> Vec<u8> {
    let mut pem = Vec::new();
    let mut keep = |block: Block| {
        for line in block.lines() {
            pem.extend(line.bytes().trim_ascii());
            pem.push(b'\n');
        }
    };
    let mut lines = Lines::default();
    lines.feed(bytes, &mut keep);
    lines.finish(keep);
    pem
}
