//! The parsers of what users type, and the matcher of what their programs print.

use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use smartdelay::text::{Lines, Pattern, Syntax};
use smartdelay::values::{self, duration};

#[test]
fn durations_as_people_write_them() {
    for (text, millis) in [
        ("500ms", 500),
        ("1.5s", 1500),
        (".5", 500),
        (".5s", 500),
        ("2m", 120_000),
        ("1m30s", 90_000),
        ("1m 30s", 90_000),
        ("2 minutes", 120_000),
        ("5S", 5000),
        ("5", 5000),
        (" 5s\r\n", 5000),
        ("0", 0),
        ("365d", 31_536_000_000),
    ] {
        assert_eq!(
            duration::parse(text),
            Ok(Duration::from_millis(millis)),
            "{text:?}"
        );
    }
}

#[test]
fn refused_durations_name_the_cause_and_a_spelling() {
    for (text, cause) in [
        ("", "empty"),
        ("-1s", "negative"),
        ("1M", "minutes or months"),
        ("1,5s", "decimal point"),
        ("366d", "more than a year"),
        ("18446744073709551615s 1000ms", "more than a year"),
        ("1m30", "needs a unit"),
        ("1e3", "unknown unit"),
        ("1.2.3s", "not a duration"),
        ("inf", "not a duration"),
    ] {
        let error = duration::parse(text).unwrap_err();
        assert!(
            error.contains(cause) && error.contains("write "),
            "{text:?}: {error}"
        );
    }
}

/// The lines that match, when `text` comes in pieces of `size` and then ends or does not.
fn matching(pattern: &str, text: &[u8], size: usize, ends: bool) -> Vec<String> {
    lines_matching(&Pattern::new(pattern).unwrap(), text, size, ends)
}

fn lines_matching(pattern: &Pattern, text: &[u8], size: usize, ends: bool) -> Vec<String> {
    let (mut lines, mut found) = (Lines::default(), Vec::new());
    let mut visit = |block: smartdelay::text::Block| {
        found.extend(
            pattern
                .lines(block)
                .map(|(_, line)| String::from_utf8_lossy(line.bytes()).into_owned()),
        );
    };
    text.chunks(size)
        .for_each(|piece| lines.feed(piece, &mut visit));
    if ends {
        lines.finish(&mut visit);
    } else {
        lines.peek(&mut visit);
    }
    found
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn a_line_matches_however_it_is_dressed() {
    for text in [
        b"ready \xF0\x9F\x9A\x80\n".to_vec(),
        "one\r\nready 🚀\r\n".into(),
        "\u{FEFF}ready 🚀\n".into(),
        "\x1b[1;32mre\x1b[0mady\x1b(B \x1b]8;;link\x1b\\🚀\x1b]0;title\x07\n".into(),
        "\x1b]never closed\nready 🚀\n".into(),
        "10%\r90%\rready 🚀\r".into(),
        [b"\xFF\xEF\xBB\0\n", "ready 🚀\n".as_bytes()].concat(),
        utf16("\u{FEFF}ready 🚀\r\n", u16::to_le_bytes),
        utf16("\u{FEFF}one\nready 🚀\n", u16::to_be_bytes),
    ] {
        for size in [1, 2, 3, 1000] {
            assert_eq!(
                matching("^ready 🚀$", &text, size, false),
                ["ready 🚀"],
                "{text:?} by {size}"
            );
        }
    }
}

#[test]
fn a_match_stays_within_one_line() {
    assert!(matching(r"a\s+b", b"a\nb\n", 100, true).is_empty());
    assert!(matching("^$", b"a\r\nb\r\n", 100, true).is_empty());
    assert_eq!(matching(r"\Ab\z", b"a\nb\nc\n", 100, true), ["b"]);
    assert_eq!(
        matching("[✓✔] up", "✔ up\n".as_bytes(), 100, true),
        ["✔ up"]
    );
}

fn matches(pattern: &str, line: impl AsRef<[u8]>) -> bool {
    !matching(pattern, line.as_ref(), 100, true).is_empty()
}

#[test]
fn a_pattern_beyond_ascii_has_unicodes_classes_boundaries_and_case() {
    for (pattern, hit, miss) in [
        (r"\bcafé\b", "un café noir", "cafés"),
        ("(?i)É", "é", "e"),
        (r"^\w+é", "Ñandé", "Ñande"),
        (r"[✓✔]\s+ready", "✔\u{A0}ready", "✗ ready"),
        (r"^\p{L}+$", "Привет", "a1"),
        (r"\p{Han}", "起動", "up"),
        (r"(?u)^\w$", "é", "✓"),
        ("^é.$", "é✓", "é✓✓"),
        ("^[^é]+$", "è", "é"),
        (r"café\W", "café!", "caféé"),
    ] {
        assert!(
            matches(pattern, hit) && !matches(pattern, miss),
            "{pattern}"
        );
    }
}

#[test]
fn a_pattern_beyond_ascii_still_crosses_a_latin1_byte() {
    let line = ["✓ caf".as_bytes(), b"\xE9 ready"].concat();
    for pattern in [
        "[✓✔].*ready",
        r"✓ \S+ ready",
        "✓[^!]+ready",
        r"✓ caf\xE9",
        r"✓ caf[\x80-\xFF] ",
    ] {
        assert!(matches(pattern, &line), "{pattern}");
    }
}

#[test]
fn an_ascii_pattern_has_asciis_classes_and_takes_bytes() {
    assert!(matches("^..$", "é") && matches(r"caf\b", "café"));
    assert!(!matches(r"\w", "é") && !matches(r"\d", "٣"));
}

#[test]
fn an_unfinished_line_matches_but_has_no_end() {
    assert_eq!(matching("port 80", b"port 80", 100, false), ["port 80"]);
    assert!(matching("port 80$", b"port 80", 100, false).is_empty());
    assert!(matching(r"port 80\b", b"port 80", 100, false).is_empty());
    assert!(matching("port 80.", b"port 80", 100, false).is_empty());
    assert_eq!(matching("port 80$", b"port 80", 100, true), ["port 80"]);
}

#[test]
fn a_long_line_is_searched_whole_and_gains_no_ends() {
    let line = [
        &b"<"[..],
        &vec![b'a'; 327_676],
        b"needle",
        &vec![b'a'; 2_000_000],
        b">\n",
    ]
    .concat();
    assert!(!matching("needle", &line, 65_536, true).is_empty());
    assert!(matching("^a|a$", &line, 65_536, true).is_empty());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_makes_a_parser_panic(text in r"([0-9]{1,25}|[.,\- ]|ms|[smhdyMµ]|\PC){0,8}") {
        if let Ok(duration) = duration::parse(&text) {
            prop_assert!(duration <= Duration::from_secs(366 * 86_400));
        }
        prop_assert!(values::target(&text).is_err() || values::rounds(&text.replace('-', ",")).is_ok());
        prop_assert!(values::exit_codes(&text).is_err() || text.contains(|c: char| c.is_ascii_digit()));
    }

    #[test]
    fn the_terms_of_a_duration_add_up(hours in 0..99u64, minutes in 0..99u64, millis in 0..99_999u64, gap in " ?") {
        let text = format!("{hours}h{gap}{minutes}{gap}m{gap}{}.{:03}s", millis / 1000, millis % 1000);
        prop_assert_eq!(duration::parse(&text), Ok(Duration::from_millis((hours * 60 + minutes) * 60_000 + millis)));
    }

    #[test]
    fn codes_hold_what_was_listed(ranges in prop::collection::vec(any::<(u8, u8)>(), 1..4), code: u8) {
        let text: Vec<_> = ranges.iter().map(|(a, b)| format!("{}-{}", a.min(b), a.max(b))).collect();
        let listed = ranges.iter().any(|(a, b)| (a.min(b)..=a.max(b)).contains(&&code));
        prop_assert_eq!(values::exit_codes(&text.join(", ")).unwrap().contains(code), listed);
    }

    #[test]
    fn under_literal_any_piece_of_a_line_matches_it(
        parts in prop::array::uniform3(r"([ -~]|\t|[\p{Cyrillic}\p{Han}\p{Arabic}\p{Devanagari}\p{Mark}]|[^\n\r\x1B\u{FEFF}]){1,12}"),
        cut in any::<(prop::sample::Index, prop::sample::Index)>(),
        size in 1..40usize,
    ) {
        let line = parts.concat();
        // Cut at any byte, so that a piece need not be whole characters.
        let (one, other) = (cut.0.index(line.len()), cut.1.index(line.len()));
        let bytes = &line.as_bytes()[one.min(other)..=one.max(other)];
        for piece in [parts[1].as_bytes(), line.as_bytes(), bytes] {
            let pattern = Pattern::with_syntax(piece, Syntax::Literal).unwrap();
            let found = lines_matching(&pattern, line.as_bytes(), size, true);
            prop_assert_eq!(found, [line.as_str()]);
        }
    }

    #[test]
    fn no_regex_makes_its_reader_panic(source in r"(\\[nrbwWSA]|\\xE9|\\pL|\(\?[uix]\)|[\[\]()|*?^$. aEé✓\n]){0,10}") {
        if let Ok(pattern) = Pattern::new(&source) {
            lines_matching(&pattern, b"a\xE9 \xC3\xA9\nE", 3, false);
        }
    }

    #[test]
    fn how_text_is_cut_into_reads_changes_nothing(
        text in prop::collection::vec(prop::sample::select(&b"ab\n\r\x1b[]m\x07\xEF\xBB\xBF\xFF\xFE\xD8\0"[..]), 0..60),
        size in 1..9usize,
    ) {
        prop_assert_eq!(matching("^", &text, size, true), matching("^", &text, 100, true));
    }
}
