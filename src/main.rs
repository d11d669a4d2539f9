//! The `nodevet` binary.

fn main() -> std::process::ExitCode {
    nodevet::cli::run()
}
