//! Every parser of targets and replies. An input's first line says which: see `docs/building.md`.

#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    smartdelay::fuzzing::any(input);
});
