//! What a PostgreSQL URL asks of TLS, and the files that libpq uses unasked.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::PostgresTls;
use crate::check::group::GroupContext;
use crate::check::protocol::text_variable;
use crate::check::protocol::tls::{NamedFile, TlsParameters, has_ca_cert, take_file};
use crate::net::server_url::{Parameters, choose};
use crate::net::tls::Verify;
use crate::sys::files;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum PgSslMode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: [(&str, PgSslMode); 6] = [
    ("disable", PgSslMode::Disable),
    ("allow", PgSslMode::Allow),
    ("prefer", PgSslMode::Prefer),
    ("require", PgSslMode::Require),
    ("verify-ca", PgSslMode::VerifyCa),
    ("verify-full", PgSslMode::VerifyFull),
];

pub(super) fn encryption(
    parameters: &mut Parameters,
    jdbc: bool,
    needs_binding: bool,
    group: &GroupContext,
) -> Result<PostgresTls> {
    let roots = take_file(parameters, &["sslrootcert"]);
    let roots = roots.or_else(|| Some(("PGSSLROOTCERT", text_variable("PGSSLROOTCERT")?)));
    let trusts_system = roots.as_ref().is_some_and(|(_, path)| path == "system");
    let by_option = has_ca_cert(group)?;
    let mode = match (mode_in_url(parameters, jdbc)?, text_variable("PGSSLMODE")) {
        (Some(mode), _) => mode,
        (None, Some(mode)) if !by_option => choose("PGSSLMODE", &mode, &MODES)?,
        _ if by_option || trusts_system => PgSslMode::VerifyFull,
        _ => PgSslMode::Prefer,
    };
    let certificate = take_file(parameters, &["sslcert"]);
    let key = take_file(parameters, &["sslkey"]);
    if mode == PgSslMode::Disable {
        ensure!(!needs_binding, "channel_binding=require needs TLS");
        return Ok(PostgresTls::Never);
    }
    ensure!(
        !trusts_system || mode == PgSslMode::VerifyFull,
        "sslrootcert=system needs sslmode=verify-full"
    );
    let roots = if trusts_system {
        None
    } else {
        roots_to_use(roots, mode, group)?
    };
    ensure!(
        mode != PgSslMode::VerifyCa || roots.is_some() || by_option || group.tls()?.insecure,
        "sslmode=verify-ca needs sslrootcert or --ca-cert"
    );
    let verify = match mode {
        PgSslMode::VerifyFull => Verify::Host,
        // libpq checks the issuer in any mode, if it has roots to check against.
        _ if roots.is_some() => Verify::Issuer,
        _ if needs_binding => Verify::Key,
        _ => Verify::Nothing,
    };
    let with_identity = |certificate, key| {
        let roots = roots.clone();
        TlsParameters {
            verify,
            roots,
            certificate,
            key,
            alpn: None,
        }
        .into_tls(group)
    };
    let default_file = |variable, name| match jdbc {
        true => Ok(None),
        false => file_by_default(variable, name, group),
    };
    let tls = match (certificate, key) {
        (None, None) => match default_file("PGSSLCERT", "postgresql.crt")? {
            // One that we cannot use, as with an encrypted key, matters only if the server asks for it.
            found @ Some(_) => with_identity(found, default_file("PGSSLKEY", "postgresql.key")?)
                .or_else(|_| with_identity(None, None)),
            None => with_identity(None, None),
        },
        // The key may be in the certificate's own file.
        (certificate, None) => with_identity(certificate.clone(), None).or_else(|error| {
            match default_file("PGSSLKEY", "postgresql.key")? {
                None => Err(error),
                key => with_identity(certificate, key),
            }
        }),
        (None, key) => with_identity(default_file("PGSSLCERT", "postgresql.crt")?, key),
        (certificate, key) => with_identity(certificate, key),
    }?;
    Ok(match mode {
        PgSslMode::Allow if !needs_binding => PostgresTls::IfRequired(tls),
        PgSslMode::Prefer if !needs_binding => PostgresTls::IfOffered(tls),
        _ => PostgresTls::Always(tls),
    })
}

/// `ssl` is a switch to JDBC and libpq, which differ on what it means, and a mode to asyncpg.
fn mode_in_url(parameters: &mut Parameters, jdbc: bool) -> Result<Option<PgSslMode>> {
    let on = if jdbc {
        PgSslMode::VerifyFull
    } else {
        PgSslMode::Require
    };
    let switches = [
        ("true", on),
        ("1", on),
        ("false", PgSslMode::Disable),
        ("0", PgSslMode::Disable),
    ];
    let by_switch = parameters.choose(&["ssl"], &[&switches[..], &MODES].concat())?;
    Ok(parameters.choose(&["sslmode"], &MODES)?.or(by_switch))
}

/// As for libpq, a file of roots that is missing matters only to a mode that needs it.
fn roots_to_use(named: NamedFile, mode: PgSslMode, group: &GroupContext) -> Result<NamedFile> {
    if named.is_some() && mode >= PgSslMode::VerifyCa {
        return Ok(named);
    }
    let is_named = named.is_some();
    let Some((name, path)) = named.or_else(|| Some(("sslrootcert", in_home_folder("root.crt")?)))
    else {
        return Ok(None);
    };
    let file = Path::new(&path);
    // A service may make a file that was named, but hardly the one in the home folder.
    let is_there = group.settings.is_awaited(file)
        || is_named && group.settings.may_appear(file)
        || group.settings.exists(file).context(name)?;
    Ok(is_there.then_some((name, path)))
}

/// The file that `variable` names, or else `name` in the home folder, if it is there.
fn file_by_default(variable: &'static str, name: &str, group: &GroupContext) -> Result<NamedFile> {
    let Some(path) = text_variable(variable).or_else(|| in_home_folder(name)) else {
        return Ok(None);
    };
    let is_there = group.settings.exists(path.as_ref()).context(variable)?;
    Ok(is_there.then_some((variable, path)))
}

fn in_home_folder(name: &str) -> Option<String> {
    files::libpq_folder()?.join(name).to_str().map(String::from)
}
