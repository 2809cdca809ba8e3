fn main() -> std::process::ExitCode {
    smartdelay::main(&std::env::args_os().collect::<Vec<_>>())
}
