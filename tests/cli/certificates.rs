//! Certificates as `openssl` makes them, and its server.

use crate::fixture::*;
use crate::server::Port;

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// Makes `expired.pem`, which is `ca.pem` but for its dates. Only `openssl ca` takes dates in the past.
pub const EXPIRE_THE_ROOT: &str = r"touch index; echo 01 >serial
printf '[ca]\ndefault_ca=it\n[it]\ndatabase=index\nserial=serial\npolicy=any\n[any]\ncommonName=supplied' >ca.cnf
openssl req -new -key ca.key -subj /CN=ca -out ca.csr
openssl ca -batch -config ca.cnf -selfsign -keyfile ca.key -md sha256 -outdir . -in ca.csr -out expired.pem \
    -startdate 200101000000Z -enddate 200102000000Z";

pub fn can_be_made() -> bool {
    available("OpenSSL 3", "openssl version | grep -q '^OpenSSL [3-9]'")
}

/// `ca.pem` signs `server.pem`, for localhost, and `client.pem`. `other.pem` signs nothing. Each
/// has a `.key`, and each is marked as a CA, as `openssl req -x509` does unasked.
pub fn make(fixture: &Fixture) {
    let new = |name: &str, options: &str| {
        format!(
            "openssl req -x509 {NEW_KEY} -subj /CN={name} -keyout {name}.key -out {name}.pem {options}"
        )
    };
    let signed = "-CA ca.pem -CAkey ca.key";
    let steps = [
        new("ca", ""),
        new("other", ""),
        new(
            "server",
            &format!("{signed} -sha384 -addext subjectAltName=DNS:localhost"),
        ),
        new("client", signed),
        "chmod 644 *.key".into(),
    ];
    fixture.sh(&steps.join(" && ")).success();
}

struct Https {
    _server: Running,
    port: Port,
    fixture: Fixture,
}

impl Https {
    /// `setup` may make further certificates for `openssl s_server`'s `options`.
    fn start(setup: &str, options: &str) -> Option<Self> {
        let fixture = can_be_made().then(Fixture::new)?;
        make(&fixture);
        fixture.sh(setup).success();
        let port = Port::reserved();
        let server = fixture.start(&format!(
            "exec openssl s_server -www -accept 127.0.0.1:{} -cert server.pem -key server.key {options} >&2",
            port.number
        ));
        server.await_stderr("ACCEPT");
        Some(Self {
            _server: server,
            port,
            fixture,
        })
    }

    fn url(&self) -> String {
        format!("https://localhost:{}", self.port.number)
    }

    fn try_once(&self, options: &str) -> Assert {
        self.fixture
            .sh(&format!("sd -n 1 -T 0 --http {} {options}", self.url()))
    }
}

/// Makes `server.pem` anew from a request, with `options` for `openssl x509`.
fn reissue(options: &str) -> String {
    format!(
        "openssl req -new -key server.key -subj /CN=localhost | openssl x509 -req -CA ca.pem -CAkey ca.key -out server.pem {options}"
    )
}

#[test]
fn a_leaf_that_is_marked_as_a_ca_is_trusted_through_its_own_issuer_only() {
    let impostor =
        format!("openssl req -x509 {NEW_KEY} -subj /CN=ca -keyout impostor.key -out impostor.pem");
    let Some(server) = Https::start(&impostor, "") else {
        return;
    };
    server.try_once("--ca-cert ca.pem").success();
    for roots in ["other.pem", "impostor.pem"] {
        server
            .try_once(&format!("--ca-cert {roots}"))
            .code(1)
            .stderr(contains("not trusted"));
    }
}

#[test]
fn a_root_with_the_issuers_name_and_another_kind_of_key_gets_plain_words() {
    let namesake =
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=ca -keyout rsa.key -out rsa.pem";
    let Some(server) = Https::start(namesake, "") else {
        return;
    };
    server
        .try_once("--ca-cert rsa.pem")
        .code(1)
        .stderr(contains("not trusted"));
}

#[test]
fn the_servers_own_certificate_may_be_the_one_that_is_trusted() {
    let leaf = reissue("-extfile <(echo subjectAltName=DNS:localhost)");
    let Some(server) = Https::start(&leaf, "-cert_chain ca.pem") else {
        return;
    };
    server.try_once("--ca-cert server.pem").success();
}

#[test]
fn a_version_1_certificate_gets_plain_words() {
    let Some(server) = Https::start(&reissue(""), "") else {
        return;
    };
    // From OpenSSL 3.2 on, that command makes version 3, with no name in it.
    let cause = contains("version 1").or(contains("names no host"));
    server.try_once("--ca-cert ca.pem").code(1).stderr(cause);
    server.try_once("--insecure").success();
}

#[test]
fn a_certificate_with_only_a_common_name_gets_plain_words() {
    let Some(server) = Https::start(&reissue("-extfile <(echo basicConstraints=CA:FALSE)"), "")
    else {
        return;
    };
    server
        .try_once("--ca-cert ca.pem")
        .code(1)
        .stderr(contains("names no host in subjectAltName"));
}

#[test]
fn a_server_with_only_cbc_gets_plain_words() {
    let Some(server) = Https::start(":", "-tls1_2 -cipher ECDHE-ECDSA-AES128-SHA") else {
        return;
    };
    server
        .try_once("--insecure")
        .code(1)
        .stderr(contains("old ciphers such as CBC"));
}

#[test]
fn a_server_with_only_rsa_key_exchange_gets_plain_words() {
    let rsa =
        "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=db -keyout server.key -out server.pem";
    let Some(server) = Https::start(rsa, "-tls1_2 -cipher AES128-GCM-SHA256") else {
        return;
    };
    server
        .try_once("--insecure")
        .code(1)
        .stderr(contains("RSA key exchange"));
}

#[test]
fn a_server_with_only_p521_is_reached() {
    let setup = format!(
        "openssl genpkey -algorithm ec -pkeyopt ec_paramgen_curve:P-521 -out server.key; {}",
        reissue("-extfile <(echo subjectAltName=DNS:localhost)")
    );
    for version in ["-tls1_2", "-tls1_3"] {
        let Some(server) = Https::start(&setup, &format!("{version} -groups P-521")) else {
            return;
        };
        server.try_once("--ca-cert ca.pem").success();
    }
}

#[test]
fn a_root_that_has_expired_is_not_trusted() {
    let Some(server) = Https::start(EXPIRE_THE_ROOT, "") else {
        return;
    };
    for options in ["", "--invert"] {
        server
            .try_once(&format!("--ca-cert expired.pem {options}"))
            .code(1)
            .stderr(contains(
                "the root certificate that it leads to has expired",
            ));
    }
}

#[test]
fn a_client_certificate_is_shown_with_its_key_in_either_file() {
    let setup = "cat client.key client.pem >both.pem";
    let Some(server) = Https::start(setup, "-Verify 1 -verify_return_error -CAfile ca.pem") else {
        return;
    };
    server
        .try_once("--insecure")
        .code(1)
        .stderr(contains("wants a client certificate"));
    server
        .try_once("--insecure --client-cert client.pem --client-key client.key")
        .success();
    server
        .try_once("--insecure --client-cert both.pem")
        .success();
    server
        .try_once("--insecure --client-cert other.pem --client-key other.key")
        .code(1)
        .stderr(contains("refused the client certificate"));
}

#[test]
fn a_bad_client_certificate_is_refused_before_waiting() {
    let setup = "openssl pkey -in client.key -aes128 -passout pass:word -out locked.key";
    let Some(server) = Https::start(setup, "") else {
        return;
    };
    for (options, cause) in [
        ("--client-cert client.pem", "no PEM private key"),
        ("--client-cert client.key", "no PEM certificate"),
        ("--client-key client.key", "needs --client-cert"),
        (
            "--client-cert client.pem --client-key other.key",
            "does not belong",
        ),
        (
            "--client-cert client.pem --client-key locked.key",
            "is encrypted",
        ),
        (
            "--client-cert absent.pem",
            "--client-cert absent.pem: no such file",
        ),
    ] {
        server
            .try_once(options)
            .code(125)
            .stderr(contains(cause).and(contains("invalid --").not()));
    }
}

#[test]
fn a_certificate_that_is_waited_for_may_appear_later() {
    let Some(server) = Https::start(":", "") else {
        return;
    };
    let mut run = server.fixture.start(&format!(
        "sd -t 0 -f ./late.pem --next --http {} --ca-cert late.pem",
        server.url()
    ));
    run.await_stderr("late.pem");
    server
        .fixture
        .sh("cp other.pem new; mv new late.pem")
        .success();
    run.await_stderr("not trusted");
    server.fixture.sh("cp ca.pem late.pem").success();
    run.finish().success();
}

#[test]
fn a_pipe_serves_all_of_a_groups_urls() {
    let Some(server) = Https::start(":", "") else {
        return;
    };
    server
        .try_once(&format!("--for {} --ca-cert <(cat ca.pem)", server.url()))
        .success();
}
