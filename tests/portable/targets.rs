//! `--for`: how its value is read.

use std::io::{BufRead, BufReader, Write};

use crate::fixture::*;
use crate::support::server::Port;

fn kinds(report: &Value) -> Vec<&str> {
    let checks = report["checks"].as_array().unwrap();
    checks
        .iter()
        .map(|check| check["kind"].as_str().unwrap())
        .collect()
}

#[test]
fn a_port_goes_by_each_usual_spelling() {
    let port = Port::closed();
    let (number, _listener) = (port.number, port.open());
    for address in [
        "",
        "localhost:",
        "tcp:",
        "tcp:127.0.0.1:",
        "TCP://localhost:",
    ] {
        sh(&format!("sd -n 1 --for {address}{number}")).success();
    }
}

#[test]
fn a_list_makes_a_check_of_each_item_in_its_place() {
    let (one, other) = (Port::closed(), Port::closed());
    let report = Fixture::new().report(&format!(
        "-n 1 -f a --for '{}, localhost:{}' --gone b --for file:///c",
        one.number, other.number
    ));
    assert_eq!(kinds(&report), ["file", "tcp", "tcp", "gone", "file"]);
}

#[test]
fn a_file_heeds_the_options_of_files() {
    sh("touch 'a b'; sd -n 1 --for file://$PWD/a%20b").success();
    sh("touch a; sd -n 1 --for file://$PWD/a --non-empty")
        .code(1)
        .stderr(contains("empty"));
}

#[test]
fn a_try_that_its_own_limit_cuts_names_that_limit() {
    let port = Port::closed();
    let (number, _listener) = (port.number, port.open());
    sh(&format!("sd -n 1 --tcp {number} --tcp-reply ."))
        .code(1)
        .stderr(contains(
            "timed out after 5s, the limit of one try (see -T)",
        ));
}

#[test]
fn a_malformed_target_is_refused_with_its_cause() {
    for (value, cause) in [
        ("", "is a variable unset?"),
        (" , ", "is a variable unset?"),
        ("/run/app.sock", "file:///PATH or unix:///PATH"),
        ("build/done", "file:///PATH or unix:///PATH"),
        ("db", "the port is missing"),
        ("localhost:1/health", "needs its scheme"),
        ("localhost:1,localhost:99999", "1 to 65535"),
        ("file://", "is a variable unset?"),
        ("tcp://localhost:1,tcp://localhost:2", "its own --for"),
        ("localhost:1 http://localhost:2", "its own --for"),
        ("\"tcp://localhost:1\"", "quotation mark"),
    ] {
        assert_refused(&format!("sd --for '{value}' -- ran"), cause);
    }
}

#[test]
fn tcp_points_to_for_when_given_a_url_or_a_list() {
    for value in ["postgres://localhost:1", "localhost:1,localhost:2"] {
        assert_refused(&format!("sd --tcp {value} -- ran"), "use --for");
    }
}

#[test]
fn an_option_needs_a_target_that_heeds_it() {
    for option in [
        "--http-json a",
        "--http-data a",
        "--insecure",
        "--non-empty",
    ] {
        assert_refused(
            &format!("sd --for localhost:1 {option} -- ran"),
            " needs --",
        );
    }
}

#[test]
#[cfg(feature = "protocols")]
fn a_malformed_url_is_refused_with_its_cause_and_without_its_password() {
    for (value, cause) in [
        (
            "oracle://u:SECRET@localhost",
            "oracle:// is not a known scheme",
        ),
        (
            "mongodb+srv://u:SECRET@localhost",
            "name the hosts in mongodb://",
        ),
        ("amqp+ssl://u:SECRET@localhost", "write amqps://"),
        ("jdbc:redis://:SECRET@localhost", "jdbc: is understood only"),
        ("postgres://u:20/SECRET@localhost/db", "%2F"),
        (
            "jdbc:mysql://localhost:1/app;user=app;password=SECRET",
            "settings go after a '?'",
        ),
        (
            "postgres://localhost:1/app&password=SECRET",
            "settings go after a '?'",
        ),
        (
            "mysql://localhost:1;Pwd=x@SECRET",
            "settings go after a '?'",
        ),
        (
            "jdbc:mysql://localhost:1/app?connectTimeout=5;password=SECRET",
            "settings go after a '?'",
        ),
        (
            "jdbc:mysql://localhost:1/app?serverTimezone=UTC?user=SECRET",
            "settings go after a '?'",
        ),
        (
            "postgres://u:SECRET@localhost:1/app?connect_timeout=5?sslmode=require",
            "settings go after a '?'",
        ),
        (
            "redis://:SECRET@localhost:1?timeout=5;tls=true",
            "settings go after a '?'",
        ),
        (
            "mongodb://u:SECRET@localhost:1/?w=1&appName=a;tls=true",
            "settings go after a '?'",
        ),
        (
            "host=localhost port=1 dbname=postgres://u:SECRET@localhost/db",
            "is a URL",
        ),
        ("postgres://u:SECRET", "1 to 65535"),
        ("postgres://u:SECRET@/db", "is a variable unset?"),
        ("postgres://localhost:x/?password=SECRET", "1 to 65535"),
        ("postgres://u:SECRET@localhost/%00", "%00"),
        (
            "postgres://u:SECRET@localhost?sslmode=SECRET",
            "sslmode must be one of",
        ),
        (
            "postgres://u:SECRET@localhost?sslmode=verify-ca",
            "needs sslrootcert",
        ),
        (
            "postgres://u@localhost?sslpassword=SECRET",
            "sslpassword is not supported",
        ),
        (
            "postgres://u:SECRET@localhost?gssencmode=require",
            "gssencmode must be",
        ),
        (
            "postgres://u:SECRET@localhost?require_auth=md5",
            "require_auth is not supported",
        ),
        (
            "postgres://:SECRET@localhost?target_session_attrs=primary",
            "needs a user",
        ),
        ("postgres:/u:SECRET@localhost", "needs its scheme"),
        ("host=localhost password=a SECRET", "a word has no '='"),
        ("host=localhost port=x password=SECRET", "1 to 65535"),
        ("password=SECRET", "the host is empty"),
        ("host=localhost;password=SECRET", "write a URL"),
        (
            "Host=localhost;Database=app;Password=SECRET",
            "write a URL, as in postgres://",
        ),
        ("localhost:1,password=SECRET", "write a URL"),
        (
            "jdbc:mysql:loadbalance://localhost:1/app?password=SECRET",
            "write jdbc:mysql://HOST,HOST",
        ),
        ("mqtt://u:SECRET@localhost:1883", "write --for HOST:PORT"),
        (
            "mongodb://u:SECRET@localhost:1,localhost:2/?directConnection=true",
            "take one host",
        ),
        ("u:SECRET@localhost:1", "invalid"),
        (
            "mysql://u:SECRET@localhost?tls=custom",
            "tls must be one of",
        ),
        ("mysql://u:SECRET@tcp(localhost:x)/db", "1 to 65535"),
        ("redis://:SECRET@localhost/1st", "must be a number"),
        (
            "redis://:SECRET@localhost,redis://localhost",
            "its own --for",
        ),
        ("grpc://u:SECRET@localhost:1", "takes no user"),
        ("http://u:SECRET@localhost:x", "1 to 65535"),
    ] {
        sh(&format!("sd -n 1 --for 1 --for '{value}'"))
            .code(125)
            .stderr(
                contains("--for number 2")
                    .and(contains(cause))
                    .and(contains("SECRET").not()),
            );
    }
}

#[test]
#[cfg(feature = "protocols")]
fn a_url_that_lacks_what_its_protocol_needs_is_refused() {
    for (arguments, cause) in [
        ("grpc://localhost", "the port is missing"),
        ("mqtt://localhost:1883", "write --for localhost:1883"),
        ("sqlite:///app.db", "use --file"),
        (
            "redis+sentinel://localhost:1",
            "the master's name is missing",
        ),
        ("dns:", "is a variable unset?"),
        ("dns://localhost", "dns://SERVER/NAME"),
        ("dns:a..b", "between its dots"),
        ("dns:a?type=PTR", "type must be one of"),
        ("redis://localhost:1 --insecure", "rediss://"),
    ] {
        assert_refused(&format!("sd --for {arguments} -- ran"), cause);
    }
}

#[test]
#[cfg(feature = "protocols")]
fn schemes_have_their_usual_ports() {
    for (url, shown) in [
        ("postgresql://u:p@db/app", "db:5432/app"),
        ("mariadb://db", "db:3306"),
        ("rediss://db/2", "db:6379/2"),
        ("mongodb://a,[::1]:1/app", "a:27017,[::1]:1"),
        ("amqp://db", "db:5672"),
        ("smtp://db", "db:25"),
        ("ssh://git@db/repository", "db:22"),
        ("nats://a,b", "a:4222,b:4222"),
        ("memcached://db", "db:11211"),
        ("redis+cluster://db", "db:6379"),
        ("rediss+sentinel://db/main/2", "db:26379/main"),
        ("amqps://db/app", "db:5671/app"),
        ("dns://ns/app?type=mx", "app MX at ns:53"),
    ] {
        assert_eq!(smartdelay::fuzzing::target(url).unwrap(), [shown]);
    }
}

#[test]
#[cfg(not(feature = "protocols"))]
fn a_build_without_the_protocols_says_so() {
    assert_refused(
        "sd --for postgres://localhost:1 -- ran",
        "built without its 'protocols' feature",
    );
}

#[test]
#[cfg(feature = "http")]
fn several_urls_in_one_value_are_refused() {
    for between in [
        "/|",
        "/health?full=1|",
        "/;",
        "/,",
        "/ ",
        "/\n",
        "/ && ",
        "/\",\"",
    ] {
        for option in ["--for", "--http"] {
            assert_refused(
                &format!("sd {option} 'http://localhost:1{between}http://localhost:2/' -- ran"),
                &format!("its own {option}"),
            );
        }
    }
}

#[test]
#[cfg(feature = "http")]
fn an_address_that_follows_a_path_is_refused() {
    for arguments in [
        "--for 'http://localhost:1/health,localhost:80'",
        "--for 'http://localhost:1/ localhost:80'",
        "--for 'http://localhost:1/|tcp:localhost:80'",
        "--http 'localhost:1/|127.0.0.1:80/'",
    ] {
        assert_refused(&format!("sd {arguments} -- ran"), "a second address");
    }
}

#[test]
#[cfg(feature = "http")]
fn a_url_within_a_path_or_a_query_is_part_of_it() {
    let port = crate::support::web::web(&[crate::support::web::reply("200", "")]).port;
    for rest in [
        "a|b",
        "nodes/a:80,b:80",
        "?peers=a,b:80",
        "slots/mon,10:30",
        "image/c_fill,ar_16:9/a.jpg",
        "web/http://a/",
        "?next=http://a/",
        "?from=http://a|http://b",
        "?q=\"http://a\"",
    ] {
        let url = format!("'http://localhost:{port}/{rest}'");
        sh(&format!("sd -n 1 --for {url} --http {url}")).success();
    }
}

#[test]
fn a_query_that_no_check_would_ask_is_refused() {
    for (arguments, cause) in [
        ("--tcp 1 --query a", "--query needs"),
        (
            "--tcp 1 --tcp-reply a --next -f a --query a",
            "--query needs",
        ),
        ("--tcp 1 --tcp-reply a --query ' '", "is a variable unset?"),
        ("--tcp 1 --tcp-reply a --query 'a\nb'", "must be one line"),
        ("--tcp 1 --tcp-reply a --query a --query b", "one --query"),
        #[cfg(feature = "protocols")]
        (
            "--for mongodb://localhost:1 --query a",
            "--query needs --for",
        ),
        #[cfg(feature = "protocols")]
        (
            "--for mysql://localhost:1 --query a",
            "--query needs a user",
        ),
        #[cfg(feature = "protocols")]
        (
            "--for postgres://localhost:1 --query a",
            "--query needs a user",
        ),
    ] {
        assert_refused(&format!("sd {arguments} -- ran"), cause);
    }
}

#[test]
#[cfg(feature = "protocols")]
fn one_query_for_servers_of_different_kinds_gets_a_warning() {
    let port = Port::closed();
    let address = format!("localhost:{}", port.number);
    sh(&format!(
        "sd -n 1 --for mysql://u@{address} --for redis://{address} --query a"
    ))
    .code(1)
    .stderr(contains(
        "warning: --query goes to servers of different kinds",
    ));
}

#[test]
fn a_query_that_the_peer_echoes_is_not_shown() {
    let port = Port::closed().serve(|stream, _| {
        let mut line = String::new();
        BufReader::new(&stream).read_line(&mut line).unwrap();
        write!(&stream, "what is {line}").unwrap();
    });
    sh(&format!(
        "sd -n 1 -vv --tcp {port} --query SECRET --tcp-reply never"
    ))
    .code(1)
    .stderr(contains("what is ***").and(contains("SECRET").not()));
}
