//! Compares the binary32 functions, scalar and slice, with CORE-MATH on all 2^32 inputs.
//!
//! Arguments name the functions to check; with none, all are. `RAYON_NUM_THREADS` limits the cores.

use std::process::ExitCode;
use std::time::Instant;

use rayon::prelude::*;
use ulpine::elementary::binary32;

struct Function {
    name: &'static str,
    scalar: fn(f32) -> f32,
    slice: fn(&[f32], &mut [f32]),
    oracle: fn(f32) -> f32,
}

macro_rules! functions {
    ($($name:ident $slice:ident $oracle:ident,)*) => {
        [$(Function {
            name: stringify!($name),
            scalar: binary32::$name,
            slice: binary32::$slice,
            oracle: core_math::$oracle,
        }),*]
    };
}

const FUNCTIONS: [Function; 10] = functions![
    exp exp_slice expf,
    exp_m1 exp_m1_slice expm1f,
    tanh tanh_slice tanhf,
    ln ln_slice logf,
    ln_1p ln_1p_slice log1pf,
    erf erf_slice erff,
    erfc erfc_slice erfcf,
    sin sin_slice sinf,
    cos cos_slice cosf,
    atan atan_slice atanf,
];

const BLOCK: usize = 4096;

impl Function {
    /// The oracle's result, with the NaN that Ulpine documents in place of the platform's.
    fn expected_bits(&self, x: f32) -> u32 {
        match (self.oracle)(x) {
            result if !result.is_nan() => result.to_bits(),
            _ if x.is_nan() => x.to_bits() | 0x0040_0000,
            _ => 0x7FC0_0000,
        }
    }

    /// Counts the wrong results among the inputs from `start` on, and prints the first.
    fn mismatches_in_block(&self, start: u32) -> usize {
        let inputs: [f32; BLOCK] =
            std::array::from_fn(|offset| f32::from_bits(start + offset as u32));
        let mut outputs = [0.0; BLOCK];
        (self.slice)(&inputs, &mut outputs);
        let mut wrong = inputs.into_iter().zip(outputs).filter(|&(x, from_slice)| {
            let expected = self.expected_bits(x);
            from_slice.to_bits() != expected || (self.scalar)(x).to_bits() != expected
        });
        wrong.next().map_or(0, |(x, _)| {
            eprintln!("{} is wrong at {:#010x}", self.name, x.to_bits());
            1 + wrong.count()
        })
    }
}

fn main() -> ExitCode {
    let names: Vec<String> = std::env::args().skip(1).collect();
    let known = FUNCTIONS.map(|function| function.name);
    if let Some(unknown) = names.iter().find(|name| !known.contains(&name.as_str())) {
        eprintln!("{unknown} is not one of {}", known.join(", "));
        return ExitCode::from(2);
    }

    let mut status = ExitCode::SUCCESS;
    for function in
        FUNCTIONS.iter().filter(|f| names.is_empty() || names.iter().any(|name| name == f.name))
    {
        let started = Instant::now();
        let starts: Vec<u32> = (0..=u32::MAX).step_by(BLOCK).collect();
        let mismatches: usize =
            starts.par_iter().map(|&start| function.mismatches_in_block(start)).sum();
        let (inputs, seconds) = (starts.len() * BLOCK, started.elapsed().as_secs());
        println!("{}: {mismatches} mismatches in {inputs} inputs ({seconds} s)", function.name);
        if mismatches > 0 {
            status = ExitCode::FAILURE;
        }
    }
    status
}
