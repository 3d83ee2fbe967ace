//! The `ulpine` command. `docs/command.md` is its manual.

#![warn(missing_docs)]

mod arguments;
mod arrays;
mod bound;
mod budget;
mod budget_results;
mod candidate;
mod certify;
mod check;
mod claims;
mod destination;
mod failure;
mod gate;
mod gradients;
mod inputs;
mod judge;
mod misfit;
mod outcome;
mod profile;
mod progress;
mod ranges;
mod run;
mod values;

use std::process::ExitCode;

use clap::Parser;

use crate::arguments::{Arguments, Command};

fn main() -> ExitCode {
    let arguments = match Arguments::try_parse() {
        Ok(arguments) => arguments,
        Err(error) => return outcome::of_usage(&error),
    };
    let outcome = arguments.limits().apply(|| match &arguments.command {
        Command::Bound(bound) => bound.run(),
        Command::Judge(judge) => judge.run(),
        Command::Certify(certify) => certify.run(),
        Command::Check(check) => check.run(),
    });
    outcome::print(outcome, arguments.json)
}
