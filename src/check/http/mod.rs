//! `--http`. Its options are declared in every build, so that one without HTTP can say so.

#[cfg(feature = "http")]
mod probe;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueHint;

use super::Settings;
use super::kind::{Kind, Probes};
use crate::text::Pattern;
use crate::values::{self, Codes};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "HTTP")]
pub(super) struct Options {
    /// Pass when the reply is 2xx. With no scheme, URL is http://
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url, help_heading = "Checks")]
    http: Vec<String>,
    /// These statuses pass, instead of 2xx. A listed redirect is not followed
    #[arg(long, value_name = "CODES", allow_hyphen_values = true, value_parser = values::http_codes)]
    http_status: Option<Codes>,
    /// A line of the body's first 16 MiB must match too
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true, value_parser = Pattern::new)]
    http_body: Option<Pattern>,
    /// Send a header, written 'Name: value', to the URL's own origin only. Repeatable
    #[arg(long, value_name = "HEADER")]
    http_header: Vec<String>,
    /// Use this method instead of GET
    #[arg(long, value_name = "M")]
    http_method: Option<String>,
    /// Trust the certificates in this PEM file, instead of the system's
    #[arg(long, value_name = "FILE", value_parser = values::path(), value_hint = ValueHint::FilePath)]
    ca_cert: Option<PathBuf>,
    /// Accept any certificate
    #[arg(long, conflicts_with = "ca_cert")]
    insecure: bool,
}

impl Kind for Options {
    const OPTION: &str = "http";
    const MODIFIERS: &[&str] = &[
        "http_status",
        "http_body",
        "http_header",
        "http_method",
        "ca_cert",
        "insecure",
    ];

    #[cfg(feature = "http")]
    fn probes(self, settings: &Settings) -> Result<Probes> {
        use anyhow::Context;

        let client = std::sync::Arc::new(probe::Client::new(&self, settings)?);
        let new = |url: &String| probe::Http::new(url, client.clone());
        super::kind::each(&self.http, new).context("invalid --http")
    }

    #[cfg(not(feature = "http"))]
    fn probes(self, _: &Settings) -> Result<Probes> {
        anyhow::bail!("no --http: this smartdelay was built without its 'http' feature")
    }
}
