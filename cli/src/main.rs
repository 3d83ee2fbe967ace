//! The `ulpine` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    ulpine_cli::run(&Vec::from_iter(std::env::args_os())).into()
}
