// Rust's own entry point would lose what the caller handed us, and slow every start. See `sys::inherited`.
#![no_main]

use std::ffi::{c_char, c_int};

#[unsafe(no_mangle)]
extern "C" fn main(argc: c_int, argv: *const *const c_char) -> c_int {
    // SAFETY: these are the process's own arguments, and nothing has run yet.
    let argv = unsafe { smartdelay::enter(argc, argv) };
    smartdelay::leave(smartdelay::main(&argv))
}
