//! The parsers of targets and of what servers send, on input that may be anything.
//!
//! Each file in `tests/data/wire` names its parser in its first line, and begins with `yes-` if it
//! is to be accepted. They are the fuzzer's seeds too, and what it finds is kept among them.

#![cfg(feature = "protocols")]

use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use smartdelay::fuzzing;

static SAMPLES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/wire");
    let read = |entry: std::fs::DirEntry| {
        (
            entry.file_name().into_string().unwrap(),
            std::fs::read(entry.path()).unwrap(),
        )
    };
    let mut samples: Vec<_> = std::fs::read_dir(folder)
        .unwrap()
        .flatten()
        .map(read)
        .collect();
    samples.sort();
    samples
});

#[test]
fn each_sample_gets_its_verdict() {
    for (name, input) in &*SAMPLES {
        assert_eq!(fuzzing::any(input), name.starts_with("yes-"), "{name}");
    }
}

#[test]
fn a_reply_that_is_cut_short_never_counts_as_ready() {
    for protocol in [
        "postgres",
        "mysql",
        "redis",
        "mongodb",
        "amqp",
        "grpc",
        "dns",
        "socks",
        "json",
        "postgres-query",
        "mysql-query",
        "redis-query",
        "redis-cluster",
        "smtp",
        "ssh",
        "nats",
        "memcached",
    ] {
        let (_, input) = SAMPLES
            .iter()
            .find(|(name, _)| *name == format!("yes-{protocol}"))
            .unwrap();
        for length in 0..input.len() {
            assert!(
                !fuzzing::any(&input[..length]),
                "{protocol}, {length} bytes"
            );
        }
    }
}

#[test]
fn a_password_that_reads_as_a_host_is_not_shown() {
    for value in [
        "postgres://user:@secret?=@db",
        "http://user:@1/secret@db",
        "http://user:@secret#@db",
    ] {
        assert!(
            !format!("{:?}", fuzzing::target(value)).contains("secret"),
            "{value}"
        );
    }
}

/// Keys and texts with no meaning in a path or as JSON.
const WORD: &str = "[g-m][g-mé ]{0,5}[g-m]";

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_damage_to_a_sample_causes_a_panic(sample: Index, damage in prop::collection::vec(any::<(Index, u8)>(), 1..5)) {
        let mut input = sample.get(&SAMPLES).1.clone();
        let start = input.iter().position(|&byte| byte == b'\n').unwrap() + 1;
        for (place, byte) in damage {
            *place.get_mut(&mut input[start..]) = byte;
        }
        fuzzing::any(&input);
    }

    #[test]
    fn noise_never_counts_as_ready(
        protocol in select(&["postgres", "postgres-no-user", "mysql", "redis", "mongodb", "amqp", "grpc", "http", "postgres-query", "mysql-query", "redis-query", "redis-cluster", "redis-sentinel", "smtp", "ssh", "nats", "memcached"][..]),
        noise: Vec<u8>,
    ) {
        prop_assert!(!fuzzing::any(&[protocol.as_bytes(), b"\n", &noise].concat()));
    }

    #[test]
    fn no_spelling_of_a_password_is_shown(
        scheme in select(&["postgres://", "jdbc:mysql://", "redis://", "amqp://", "mongodb://", "grpc://", "http://", "tcp://", "dns://", "unix://", "smtp://", "redis+sentinel://", "x://", ""][..]),
        before in "[a1:/?#@&=,% ]{0,4}",
        after in "[a1:/?#@&=,% ]{0,4}",
        tail in select(&["db", "db:1/app", "db:1?x=y", "", "db:x", "a:1,b:2/", "tcp(db:1)/app", "/r.sock"][..]),
    ) {
        let value = format!("{scheme}user:{before}secret{after}@{tail}");
        let shown = format!("{:?}", fuzzing::target(&value));
        prop_assert!(!shown.contains("secret"), "{value} shows as {shown}");
    }

    #[test]
    fn no_password_among_settings_is_shown(
        start in select(&["jdbc:mysql://db", "postgres://db", "amqp://db", "grpc://db:1", "http://db", "unix:///s", "file:///f", "Host=db"][..]),
        between in "(/app)?[;&?, ](user=app[;&, ])?",
        name in select(&["password", "Password ", "pwd", "dbname=app;passwd"][..]),
    ) {
        let value = format!("{start}{between}{name}=secret");
        let shown = format!("{:?}", fuzzing::target(&value));
        prop_assert!(!shown.contains("secret"), "{value} shows as {shown}");
    }

    #[test]
    fn a_value_of_libpq_comes_back_from_either_way_of_quoting(name in r"[a'\\ =&%@?é]{1,8}") {
        let escaped = name.replace('\\', r"\\").replace('\'', r"\'");
        for value in [format!("'{escaped}'"), escaped.replace(' ', r"\ ")] {
            let shown = fuzzing::target(&format!("dbname = {value} host=db port=1"));
            prop_assert_eq!(shown, Ok(vec![format!("db:1/{name}")]));
        }
    }

    #[test]
    fn no_password_of_libpq_or_go_is_shown(
        form in select(&["host=db password=X", "password=X host=db", "host=db password='X' port=1", "dbname= password=X host=db", "user:X@tcp(db:1)/app"][..]),
        before in "[a1:/?#@&=,%;]{0,4}",
        after in "[a1:/?#@&=,%;' ]{0,4}",
    ) {
        let value = form.replace('X', &format!("{before}secret{after}"));
        let shown = format!("{:?}", fuzzing::target(&value));
        prop_assert!(!shown.contains("secret"), "{value} shows as {shown}");
    }

    #[test]
    fn a_password_comes_back_from_pgpass_for_its_own_user_only(user in r"[a:\\ é]{1,4}", password in r"[a:\\*# é]{1,6}") {
        let escape = |text: &str| text.replace('\\', r"\\").replace(':', r"\:");
        let file = format!("#*:*:*:*:comment\r\n*:1:*:*:other\ndb:*:app:{}:{}\r\n", escape(&user), escape(&password));
        prop_assert_eq!(fuzzing::pgpass(file.as_bytes(), &user), Some(password.into_bytes()));
        prop_assert_eq!(fuzzing::pgpass(file.as_bytes(), &(user + "a")), None);
    }

    #[test]
    fn a_redirect_never_breaks_the_request_line(location in r"[a/.?#:%@ \r\n\x00é]{0,12}") {
        if let Some(target) = fuzzing::redirect("http://host/a/b?q", &location) {
            prop_assert!(target.starts_with('/') && target.bytes().all(|byte| byte.is_ascii_graphic()));
            prop_assert!(!target.split('?').next().unwrap().split('/').any(|segment| segment == ".."));
        }
    }

    #[test]
    fn a_value_is_found_at_its_own_path_only(keys in prop::collection::vec(WORD, 1..4), text in WORD) {
        let nest = |inner, key: &String| serde_json::json!({key: [null, inner]});
        let body = keys.iter().rev().fold(serde_json::json!(text), nest).to_string();
        let path = keys.join("[1].");
        let meets = |condition: String| fuzzing::json(&condition, body.as_bytes());
        prop_assert!(meets(path.clone() + ".1=" + &text));
        prop_assert!(!meets(path.clone() + ".1=" + &text + "x"));
        prop_assert!(!meets(path + ".0"));
    }
}
