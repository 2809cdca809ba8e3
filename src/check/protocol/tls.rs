//! Joins what a URL asks of TLS with what the group's options ask.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::check::group::GroupContext;
use crate::check::tls::TlsSettings;
use crate::net::server_url::Parameters;
use crate::net::tls::{Tls, TlsFiles, Verify};

/// A parameter's name, and the file that it names.
pub type NamedFile = Option<(&'static str, String)>;

pub fn take_file(parameters: &mut Parameters, names: &[&'static str]) -> NamedFile {
    Some((names[0], parameters.take(names)?))
}

/// What the URL asks.
pub struct TlsParameters {
    pub verify: Verify,
    pub roots: NamedFile,
    pub certificate: NamedFile,
    pub key: NamedFile,
    pub alpn: Option<&'static str>,
}

impl TlsParameters {
    pub fn verified() -> Self {
        Self {
            verify: Verify::Host,
            roots: None,
            certificate: None,
            key: None,
            alpn: None,
        }
    }

    /// For a protocol whose scheme says whether there is TLS.
    pub fn into_tls_if(self, secure: bool, group: &GroupContext) -> Result<Option<Tls>> {
        if secure {
            return self.into_tls(group).map(Some);
        }
        let files = [&self.roots, &self.certificate, &self.key];
        match files.into_iter().flatten().next() {
            Some((name, _)) => anyhow::bail!(
                "the parameter {name} needs a scheme with TLS, such as rediss:// or amqps://"
            ),
            None => Ok(None),
        }
    }

    /// An option wins over the parameter that says the same.
    pub fn into_tls(self, group: &GroupContext) -> Result<Tls> {
        let options = group.tls()?;
        let verify = match options.files.roots {
            _ if options.insecure => Verify::Nothing,
            Some(_) => self.verify.max(Verify::Issuer),
            None => self.verify,
        };
        let read = |file: NamedFile| {
            let read = |(name, path): (_, String)| {
                TlsSettings::file(name, Path::new(&path), group.settings)
            };
            file.map(read).transpose()
        };
        let mut files: TlsFiles = options.files.clone();
        if files.roots.is_none() && verify >= Verify::Issuer {
            files.roots = read(self.roots)?;
        }
        if files.certificate.is_none() {
            ensure!(
                self.certificate.is_some() || self.key.is_none(),
                "the URL names a key, but no certificate"
            );
            files.certificate = read(self.certificate)?;
            files.key = read(self.key)?;
        }
        files.validate()?;
        Ok(Tls::new(files, verify, self.alpn))
    }
}

/// Whether `--ca-cert` was given, which asks for verified TLS unless the URL sets a mode.
pub fn has_ca_cert(group: &GroupContext) -> Result<bool> {
    Ok(group.tls()?.files.roots.is_some())
}
