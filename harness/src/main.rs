//! The `skewer` binary.

fn main() -> std::process::ExitCode {
    skewer::cli::main()
}
