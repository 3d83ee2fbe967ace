//! Runs several elementwise operations on a few vectors at a time, each with its own rounding.
//!
//! One loop for each operation would wait for memory in some loops and for the divider in others.
//! Here all of that overlaps, and most intermediates never leave the registers.

#![allow(unsafe_code)]
// A closure that was not inlined would lose the vector instructions.
#![allow(clippy::needless_range_loop)]

#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
use std::arch::aarch64::{float32x4_t, float64x2_t};
#[cfg(target_arch = "x86_64")]
use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};

use num_traits::Float;
use smallvec::SmallVec;

use super::vector::{Lanes, Vector};
use super::{SimdLevel, with_buffers};

/// The vectors in a block: enough to repay the jump to each instruction.
const VECTORS: usize = 8;
/// The lanes of the widest vector. Each keeps its own summary until the end.
const SUMMARY_LANES: usize = 16;

/// What an instruction does with the running value x, its tensor y and its number c.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Operation {
    /// x = y
    Load,
    /// y = x
    Store,
    /// Takes x into the [`Summary`] of y.
    Summarise,
    Add,
    Sub,
    /// x = y − x
    SubFrom,
    Mul,
    Div,
    /// x = y / x
    DivInto,
    /// x = x + y·c, with two roundings.
    AddScaled,
    AddNumber,
    SubNumber,
    MulNumber,
    DivNumber,
    Square,
    Sqrt,
}

/// Where an instruction's tensor is.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Address {
    Input(usize),
    Output(usize),
    /// The stand-in of an output, for values that only later instructions read.
    Temporary(usize),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction {
    pub operation: Operation,
    pub tensor: Option<Address>,
    /// The input whose first element is c.
    pub number: Option<usize>,
}

/// Two numbers with the signs of many: NaN if any is not finite or else 0, and the least of them and 0.
type Summary<T> = [T; 2];

/// Runs the instructions on inputs and outputs, for their first so many elements, and gives each
/// output's summary.
///
/// # Panics
///
/// If an operand is too short, or if an input is stored to.
pub(crate) type RunFormula<T> =
    fn(&[Instruction], &[&[T]], &mut [&mut [T]], usize) -> Vec<Summary<T>>;

macro_rules! runner {
    ($name:ident: $element:ty, $avx2:ty, $avx512:ty, $neon:ty, $portable:expr) => {
        /// See [`RunFormula`].
        pub(crate) fn $name(
            formula: &[Instruction],
            inputs: &[&[$element]],
            outputs: &mut [&mut [$element]],
            len: usize,
        ) -> Vec<Summary<$element>> {
            let run = match SimdLevel::current() {
                #[cfg(target_arch = "x86_64")]
                SimdLevel::Avx2 => run::<$avx2>,
                #[cfg(target_arch = "x86_64")]
                SimdLevel::Avx512 => run::<$avx512>,
                #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
                SimdLevel::Neon => run::<$neon>,
                _ => run::<Lanes<$element, $portable>>,
            };
            // SAFETY: the current level is one that the CPU supports.
            unsafe { run(formula, inputs, outputs, len) }
        }
    };
}
runner!(formula_f32: f32, __m256, __m512, float32x4_t, 4);
runner!(formula_f64: f64, __m256d, __m512d, float64x2_t, 2);

/// An instruction whose tensor, for the block from element `i` on, is at `first + (i & mask)`.
struct Resolved<T> {
    operation: Operation,
    first: *mut T,
    mask: usize,
    number: T,
}

/// # Safety
///
/// The CPU must have `V`'s instructions.
unsafe fn run<V: Vector>(
    formula: &[Instruction],
    inputs: &[&[V::Element]],
    outputs: &mut [&mut [V::Element]],
    len: usize,
) -> Vec<Summary<V::Element>> {
    let block = VECTORS * V::LANES;
    assert!(outputs.iter().all(|output| output.len() >= len));
    let mut summaries = Vec::with_capacity(outputs.len());
    let lens = [block, outputs.len() * block, outputs.len() * 2 * SUMMARY_LANES];
    with_buffers(lens, |[unused, temporaries, lanes]| {
        lanes.fill(num_traits::zero());
        let (unused, first_lane) = (unused.as_mut_ptr(), lanes.as_mut_ptr());
        let mut written = SmallVec::<[_; 16]>::new();
        for (output, stand_in) in outputs.iter_mut().zip(temporaries.chunks_mut(block)) {
            written.push([output.as_mut_ptr(), stand_in.as_mut_ptr()]);
        }
        let resolve = |&Instruction { operation, tensor, number }: &Instruction| {
            let (first, mask) = match (operation, tensor) {
                (Operation::Store, Some(Address::Input(_))) => panic!("an input is only read"),
                (Operation::Summarise, Some(Address::Output(k))) if k < written.len() => {
                    (first_lane.wrapping_add(k * 2 * SUMMARY_LANES), 0)
                }
                (Operation::Summarise, _) => panic!("only an output has a summary"),
                (_, Some(Address::Input(k))) => (inputs[k][..len].as_ptr().cast_mut(), usize::MAX),
                (_, Some(Address::Output(k))) => (written[k][0], usize::MAX),
                (_, Some(Address::Temporary(k))) => (written[k][1], 0),
                (_, None) => (unused, 0),
            };
            let number = number.map_or(num_traits::zero(), |k| inputs[k][0]);
            Resolved { operation, first, mask, number }
        };
        let formula: Vec<_> = formula.iter().map(resolve).collect();
        let (formula, whole) = (&formula[..], len - len % block);
        // SAFETY: the caller has checked the CPU. A tensor with a mask has `len` elements, and
        // one without has a block or a summary's lanes. Only those that are borrowed mutably are stored to.
        unsafe {
            V::with_instructions(
                #[inline(always)]
                move || {
                    for start in (0..whole).step_by(block) {
                        run_block::<V, VECTORS>(formula, start);
                    }
                },
            );
            for start in whole..len {
                run_block::<Lanes<V::Element, 1>, 1>(formula, start);
            }
        }
        for [probes, least] in
            lanes.as_chunks::<SUMMARY_LANES>().0.as_chunks().0.iter().take(written.len())
        {
            let probe = probes.iter().fold(probes[0], |sum, &x| sum + x);
            summaries.push([probe, least.iter().copied().fold(least[0], Float::min)]);
        }
    });
    summaries
}

/// # Safety
///
/// The CPU must have `V`'s instructions, and each tensor `N` vectors at its address for `start`.
#[inline(always)]
unsafe fn run_block<V: Vector, const N: usize>(formula: &[Resolved<V::Element>], start: usize) {
    // SAFETY: the caller has checked the CPU and the operands.
    unsafe {
        let mut x = [V::splat(num_traits::zero()); N];
        for instruction in formula {
            let operand = instruction.first.wrapping_add(start & instruction.mask);
            let c = V::splat(instruction.number);
            macro_rules! each {
                (|$x:pat_param, $y:pat_param| $result:expr) => {
                    for k in 0..N {
                        let ($x, $y) = (x[k], operand.wrapping_add(k * V::LANES));
                        x[k] = $result;
                    }
                };
            }
            match instruction.operation {
                Operation::Load => each!(|_, y| V::load(y)),
                Operation::Store => each!(|x, y| (x.store(y), x).1),
                Operation::Summarise => {
                    let (zero, at_least) =
                        (V::splat(num_traits::zero()), operand.add(SUMMARY_LANES));
                    let (mut probe, mut least) = (V::load(operand), V::load(at_least));
                    for k in 0..N {
                        (probe, least) = (x[k].mul_add(zero, probe), x[k].min(least));
                    }
                    probe.store(operand);
                    least.store(at_least);
                }
                Operation::Add => each!(|x, y| x.add(V::load(y))),
                Operation::Sub => each!(|x, y| x.sub(V::load(y))),
                Operation::SubFrom => each!(|x, y| V::load(y).sub(x)),
                Operation::Mul => each!(|x, y| x.mul(V::load(y))),
                Operation::Div => each!(|x, y| x.div(V::load(y))),
                Operation::DivInto => each!(|x, y| V::load(y).div(x)),
                Operation::AddScaled => each!(|x, y| x.add(V::load(y).mul(c))),
                Operation::AddNumber => each!(|x, _| x.add(c)),
                Operation::SubNumber => each!(|x, _| x.sub(c)),
                Operation::MulNumber => each!(|x, _| x.mul(c)),
                Operation::DivNumber => each!(|x, _| x.div(c)),
                Operation::Square => each!(|x, _| x.mul(x)),
                Operation::Sqrt => each!(|x, _| x.sqrt()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Address::{Input, Output, Temporary};
    use super::Operation::*;
    use super::*;
    use crate::kernel::simd_level::at_each_level;

    const FORMULA: [(Operation, Option<Address>); 17] = [
        (Load, Some(Input(0))),
        (MulNumber, None),
        (Store, Some(Temporary(1))),
        (Square, None),
        (AddScaled, Some(Input(0))),
        (AddNumber, None),
        (Store, Some(Output(0))),
        (Sqrt, None),
        (DivInto, Some(Temporary(1))),
        (SubFrom, Some(Output(0))),
        (DivNumber, None),
        (Mul, Some(Input(0))),
        (SubNumber, None),
        (Div, Some(Output(0))),
        (Add, Some(Input(0))),
        (Sub, Some(Output(1))),
        (Store, Some(Output(1))),
    ];

    fn check<T: num_traits::Float + std::fmt::Debug>(run: RunFormula<T>) {
        let formula =
            FORMULA.map(|(operation, tensor)| Instruction { operation, tensor, number: Some(1) });
        let number = |x: f64| T::from(x).unwrap();
        for len in [1, 7, 64, 129, 300] {
            let a = Vec::from_iter((0..len).map(|i| number(0.37 * i as f64 + 1e-40)));
            let (c, old) = (number(0.9), number(0.1));
            let (mut sums, mut results) = (vec![old; len + 1], vec![old; len + 1]);
            run(&formula, &[&a, &[c]], &mut [&mut sums, &mut results], len);
            for (i, &a) in a.iter().enumerate() {
                let sum = (a * c) * (a * c) + a * c + c;
                let result = ((sum - a * c / sum.sqrt()) / c * a - c) / sum + a - old;
                assert_eq!([sums[i], results[i]], [sum, result]);
            }
            assert_eq!([sums[len], results[len]], [old; 2]);
        }
    }

    #[test]
    fn a_summary_notices_one_value_in_any_place() {
        let formula = [(Load, Input(0)), (Store, Output(1)), (Summarise, Output(1))]
            .map(|(operation, at)| Instruction { operation, tensor: Some(at), number: None });
        let cases = [
            (2.0, (false, 0.0)),
            (-1e-45, (false, -1e-45)),
            (f32::INFINITY, (true, 0.0)),
            (f32::NAN, (true, 0.0)),
            (f32::NEG_INFINITY, (true, f32::NEG_INFINITY)),
        ];
        at_each_level(|| {
            for (place, (special, expected)) in (0..263).flat_map(|i| cases.map(|case| (i, case))) {
                let (mut input, mut outputs) = ([f32::MAX; 263], [[0.0; 263]; 2]);
                input[place] = special;
                let outputs = &mut outputs.each_mut().map(|output| &mut output[..]);
                let [probe, least] = formula_f32(&formula, &[&input], outputs, input.len())[1];
                assert_eq!((probe.is_nan(), least), expected, "at {place}");
            }
        });
    }

    #[test]
    fn each_operation_rounds_by_itself_at_every_level_and_length() {
        at_each_level(|| {
            check(formula_f32);
            check(formula_f64);
        });
    }
}
