//! The subcommands, and the flags that all of them take.

use clap::{Parser, Subcommand, value_parser};
use ulpine::Limits;

use crate::bound::Bound;
use crate::certify::Certify;
use crate::check::Check;
use crate::judge::Judge;
use crate::values::size;

const EXAMPLES: &str = "\
Examples:
  ulpine bound   model.onnx --input x=x.npy --grad --out run
  ulpine judge   model.onnx --input x=x.npy --candidate results.safetensors
  ulpine certify model.onnx --range x=-1:1 --out certificate.json
  ulpine check   certificate.json model.onnx

Exit codes:
  0  Fine.
  1  A budget, a verdict or a check failed, a certificate was refused, or a result is unbounded.
  2  Bad usage or input.";

/// Guaranteed bounds on the rounding errors of an ONNX model.
#[derive(Parser)]
#[command(name = "ulpine", bin_name = "ulpine", version, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// Print one JSON document, for errors too
    #[arg(long, global = true, help_heading = "General")]
    pub json: bool,
    /// The most memory for tensors, such as 4GiB [default: 16GiB]
    #[arg(long, global = true, value_name = "SIZE", value_parser = size, help_heading = "General")]
    memory: Option<u64>,
    /// The most bits that enclosures are raised to [default: 4096]
    #[arg(
        long, global = true, value_name = "N", value_parser = value_parser!(u32).range(53..=4096),
        help_heading = "General"
    )]
    bits: Option<u32>,
}

#[derive(Subcommand)]
pub enum Command {
    Bound(Bound),
    Judge(Judge),
    Certify(Certify),
    Check(Check),
}

impl Arguments {
    pub fn limits(&self) -> Limits {
        let Limits { memory, bits } = Limits::default();
        Limits { memory: self.memory.unwrap_or(memory), bits: self.bits.unwrap_or(bits) }
    }
}
