//! The `ulpine` command, for its own binary and for the Python package. `docs/command.md` is its manual.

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

use std::ffi::OsString;

use clap::Parser;

use crate::arguments::{Arguments, Command};

/// Runs the command on `words`, of which the first is its own name, and gives the exit code.
pub fn run(words: &[OsString]) -> u8 {
    let arguments = match Arguments::try_parse_from(words) {
        Ok(arguments) => arguments,
        Err(error) => return outcome::of_usage(&error, words.iter().any(|word| word == "--json")),
    };
    // The page is made after the verdict is printed, and is held to the limits too.
    arguments.limits().apply(|| {
        let outcome = match &arguments.command {
            Command::Bound(bound) => bound.run(),
            Command::Judge(judge) => judge.run(),
            Command::Certify(certify) => certify.run(),
            Command::Check(check) => check.run(),
        };
        outcome::print(outcome, arguments.json)
    })
}
