//! What a MySQL or MariaDB URL asks, in the words of the `mysql` client or of a usual driver.

use anyhow::{Result, ensure};

use super::{Account, MySql, MySqlTls};
use crate::check::group::GroupContext;
use crate::check::protocol::tls::{TlsParameters, has_ca_cert, take_file};
use crate::check::protocol::{Server, variable};
use crate::check::query::QueryLanguage;
use crate::net::server_url::ServerUrl;
use crate::net::tls::Verify;

#[derive(Clone, Copy, PartialEq)]
enum SslMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

/// MySQL's names, and then those of MariaDB's drivers.
const MODES: [(&str, SslMode); 8] = [
    ("DISABLED", SslMode::Disabled),
    ("PREFERRED", SslMode::Preferred),
    ("REQUIRED", SslMode::Required),
    ("VERIFY_CA", SslMode::VerifyCa),
    ("VERIFY_IDENTITY", SslMode::VerifyIdentity),
    ("disable", SslMode::Disabled),
    ("trust", SslMode::Required),
    ("verify-full", SslMode::VerifyIdentity),
];

/// The values of `tls` in Go's driver.
const SWITCHES: [(&str, SslMode); 6] = [
    ("true", SslMode::VerifyIdentity),
    ("false", SslMode::Disabled),
    ("skip-verify", SslMode::Required),
    ("preferred", SslMode::Preferred),
    ("1", SslMode::VerifyIdentity),
    ("0", SslMode::Disabled),
];

pub(in crate::check::protocol) fn new(mut url: ServerUrl, group: &GroupContext) -> Result<Server> {
    url.take_login_parameters();
    if let Some(socket) = url.parameters.take(&["socket", "unixsocket", "socketpath"]) {
        ensure!(
            socket.starts_with('/'),
            "the socket's path must be absolute"
        );
        url.hosts = vec![socket];
    }
    let addresses = url.addresses(Some(3306))?;
    let encryption = encryption(&mut url, group)?;
    let may_fetch_key = url
        .parameters
        .switch(&["allowPublicKeyRetrieval", "getserverpublickey"])?;
    let by_parameter = url.parameters.take(&["database", "dbname", "db"]);
    let name = Some(url.path)
        .filter(|path| !path.is_empty())
        .or(by_parameter)
        .unwrap_or_default();
    let may_be_missing = url.parameters.switch(&["createDatabaseIfNotExist"])? == Some(true);
    let database_to_create = Some(name.clone()).filter(|name| may_be_missing && !name.is_empty());
    let session_variables = url.parameters.take(&["sessionVariables"]);
    // These only allow what we do anyway.
    url.parameters
        .choose(&["allowNativePasswords"], &[("true", ()), ("1", ())])?;
    url.parameters.refuse_unknown_security()?;

    let password = url.password.filter(|password| !password.is_empty());
    let password = password.or_else(|| variable("MYSQL_PWD"));
    let query = group.query(QueryLanguage::Sql)?;
    ensure!(
        query.is_none() || url.user.is_some(),
        "--query needs a user, to log in and ask"
    );
    let account = url.user.map(|user| Account {
        user,
        password: password.clone().unwrap_or_default(),
        database: if may_be_missing {
            String::new()
        } else {
            name.clone()
        },
        may_fetch_key: may_fetch_key.unwrap_or(true),
    });
    Ok(Server {
        kind: "mysql",
        addresses,
        name,
        password,
        conversation: Box::new(MySql {
            account,
            database_to_create,
            // The drivers take either separator.
            session_variables: session_variables.map(|list| list.replace(';', ",")),
            encryption,
            query,
        }),
    })
}

fn encryption(url: &mut ServerUrl, group: &GroupContext) -> Result<MySqlTls> {
    let roots = take_file(&mut url.parameters, &["ssl-ca"]);
    let certificate = take_file(&mut url.parameters, &["ssl-cert"]);
    let key = take_file(&mut url.parameters, &["ssl-key"]);
    let by_option = has_ca_cert(group)?;
    let mode = match mode_in_url(url)? {
        Some(mode) => mode,
        None if by_option => SslMode::VerifyIdentity,
        None if roots.is_some() => SslMode::VerifyCa,
        None => SslMode::Preferred,
    };
    let verify = match mode {
        SslMode::Disabled => return Ok(MySqlTls::Never),
        SslMode::Preferred | SslMode::Required => Verify::Nothing,
        SslMode::VerifyCa => Verify::Issuer,
        SslMode::VerifyIdentity => Verify::Host,
    };
    ensure!(
        mode != SslMode::VerifyCa || roots.is_some() || by_option || group.tls()?.insecure,
        "ssl-mode=VERIFY_CA needs ssl-ca or --ca-cert"
    );
    let tls = TlsParameters {
        verify,
        roots,
        certificate,
        key,
        alpn: None,
    }
    .into_tls(group)?;
    Ok(if mode == SslMode::Preferred {
        MySqlTls::IfOffered(tls)
    } else {
        MySqlTls::Always(tls)
    })
}

fn mode_in_url(url: &mut ServerUrl) -> Result<Option<SslMode>> {
    let parameters = &mut url.parameters;
    let by_name = parameters.choose(&["ssl-mode"], &MODES)?;
    let by_switch = parameters.choose(&["tls", "ssl"], &SWITCHES)?;
    let used = parameters.switch(&["useSSL"])?;
    let required = parameters.switch(&["requireSSL"])?;
    let verified = parameters.switch(&["verifyServerCertificate"])?;
    let trusted = parameters.switch(&["trustServerCertificate"])?;
    // The older parameters of the two Java drivers.
    let by_java = match used {
        Some(false) => Some(SslMode::Disabled),
        Some(true) if url.scheme == "mariadb" && trusted == Some(true) => Some(SslMode::Required),
        Some(true) if url.scheme == "mariadb" => Some(SslMode::VerifyIdentity),
        _ if verified == Some(true) => Some(SslMode::VerifyCa),
        _ if required == Some(true) => Some(SslMode::Required),
        // This only allows TLS, so it leaves the mode to the default.
        _ => None,
    };
    Ok(by_name.or(by_switch).or(by_java))
}
