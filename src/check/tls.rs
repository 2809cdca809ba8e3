//! The options that apply to every TLS connection of a group, whatever its protocol.

use std::path::PathBuf;

use clap::ValueHint;

#[cfg(feature = "http")]
pub(super) use self::settings::TlsSettings;
use crate::values::{self, first_given};

#[derive(clap::Args, Debug, Default, PartialEq)]
#[group(skip)]
pub(super) struct Options {
    /// Trust the certificates in this PEM file, instead of the system's. PostgreSQL, MySQL and MongoDB
    /// then use verified TLS, unless the URL sets a mode
    #[arg(long, value_name = "FILE", value_parser = values::path(), value_hint = ValueHint::FilePath)]
    ca_cert: Option<PathBuf>,
    /// Accept any certificate
    #[arg(long, conflicts_with = "ca_cert")]
    insecure: bool,
    /// Show the server the certificate in this PEM file
    #[arg(long, value_name = "FILE", value_parser = values::path(), value_hint = ValueHint::FilePath)]
    client_cert: Option<PathBuf>,
    /// The key of --client-cert, if it is not in that file
    #[arg(long, value_name = "FILE", value_parser = values::path(), value_hint = ValueHint::FilePath)]
    client_key: Option<PathBuf>,
}

impl Options {
    pub(super) fn first_given(&self) -> Option<&'static str> {
        first_given([
            (self.ca_cert.is_some(), "--ca-cert"),
            (self.insecure, "--insecure"),
            (self.client_cert.is_some(), "--client-cert"),
            (self.client_key.is_some(), "--client-key"),
        ])
    }
}

#[cfg(feature = "http")]
mod settings {
    use std::path::{Path, PathBuf};

    use anyhow::{Result, ensure};

    use super::Options;
    use crate::check::Settings;
    use crate::net::tls::{PemFile, TlsFiles};

    /// The options, with their files read.
    pub struct TlsSettings {
        pub files: TlsFiles,
        pub insecure: bool,
    }

    impl TlsSettings {
        pub(in crate::check) fn new(options: &Options, settings: &Settings) -> Result<Self> {
            ensure!(
                options.client_cert.is_some() || options.client_key.is_none(),
                "--client-key needs --client-cert"
            );
            let read = |option, path: &Option<PathBuf>| {
                path.as_ref()
                    .map(|path| Self::file(option, path, settings))
                    .transpose()
            };
            let files = TlsFiles {
                roots: read("--ca-cert", &options.ca_cert)?,
                certificate: read("--client-cert", &options.client_cert)?,
                key: read("--client-key", &options.client_key)?,
            };
            files.validate()?;
            Ok(Self {
                files,
                insecure: options.insecure,
            })
        }

        /// Reads the file now, unless it may appear during the wait.
        pub fn file(option: &'static str, path: &Path, settings: &Settings) -> Result<PemFile> {
            if settings.may_appear(path) {
                Ok(PemFile::read_later(option, path))
            } else {
                PemFile::read(option, path, settings.deadline)
            }
        }
    }
}
