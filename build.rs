//! What the linker has to be told.

fn main() {
    let target = |key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    // Loading the unwinder from libgcc_s would be a noticeable share of every start.
    if target("OS") == "linux" && target("ENV") == "gnu" {
        println!("cargo::rustc-link-lib=static:-bundle=gcc_eh");
    }
    // Microsoft's linker gives the main thread 1 MiB, where Unix has 8.
    if target("ENV") == "msvc" {
        println!("cargo::rustc-link-arg-bins=/STACK:8388608");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
