//! Elementwise operations, with the errors that a profile allows them.

use ndarray::ArrayViewD;

use super::rounding::Rounder;
use super::style::Style;
use crate::backends::profile::{Accuracy, Function};
use crate::execution::{Run, Values};
use crate::graph::primitive::Kernel;
use crate::graph::{Elementwise, NodeId, Role};
use crate::numbers::data::Buffer;
use crate::numbers::float::{BinaryFormat, power_of_two};
use crate::support::error::Result;

pub(super) fn map(
    run: &Run,
    id: NodeId,
    op: Elementwise,
    args: &[&[f64]],
    style: &Style,
    rounder: Rounder,
) -> Result<Buffer<f64>> {
    let function = op.kernel().function();
    let flaw = function.and_then(|function| Flaw::of(function, style, rounder));
    if op == Elementwise::Div && style.takes_reciprocals {
        let divide = |(&a, &b): (&f64, &f64)| {
            let reciprocal = flaw.map_or(rounder.nearest(1.0 / b), |flaw| flaw.spoil(1.0 / b));
            rounder.nearest(a * reciprocal)
        };
        return Ok(Buffer::collect(args[0].len(), args[0].iter().zip(args[1]).map(divide)));
    }
    // Rounding f64's result is rounding twice, and the functions of f32 round once.
    if let (Some(_), None, Some(BinaryFormat::F32), &[x]) = (function, flaw, rounder.binary, args) {
        let y = run.apply(&Values::<f32>::default(), id, &[&Buffer::mapped(x, |&x| x as f32)])?;
        return Ok(Buffer::mapped(&y, |&y| rounder.flush(y.into())));
    }
    let mut out = run.apply(&Values::<f64>::default(), id, args)?;
    let Some(flaw) = flaw else {
        rounder.in_place(&mut out);
        return Ok(out);
    };
    let floor = match op.kernel() {
        Kernel::Root => Some(0.0),
        Kernel::Library(library) => library.floor,
        Kernel::Exact(_) | Kernel::Cast | Kernel::Sum | Kernel::Product | Kernel::Quotient => None,
    };
    for (y, &x) in out.iter_mut().zip(args[0]) {
        *y = match (floor, flaw.spoil(*y)) {
            (Some(_), _) if x == 0.0 => *y,
            (Some(floor), spoilt) if spoilt < floor => floor,
            (_, spoilt) => spoilt,
        };
    }
    Ok(out)
}

/// Gives `values`, the results of a composite, the error that is stated for its role.
/// `scale` is what the absolute part of that is relative to.
pub(super) fn approximate(
    (values, dims): (&[f64], &[usize]),
    role: Role,
    scale: Option<ArrayViewD<f64>>,
    style: &Style,
    rounder: Rounder,
) -> Option<Buffer<f64>> {
    let Role::Approximated(function) = role else { return None };
    let flaw = Flaw::of(function, style, rounder)?;
    let Some(scale) = scale else { return Some(Buffer::mapped(values, |&y| flaw.spoil(y))) };
    let pairs = values.iter().zip(scale.broadcast(dims)?);
    Some(Buffer::collect(values.len(), pairs.map(|(&y, &by)| flaw.scaled(by).spoil(y))))
}

/// The error of one library's function. It depends on the value alone, so equal values stay equal.
#[derive(Clone, Copy)]
struct Flaw {
    accuracy: Accuracy,
    rounder: Rounder,
    salt: u64,
}

impl Flaw {
    fn of(function: Function, style: &Style, rounder: Rounder) -> Option<Self> {
        let accuracy = *style.profile.accuracy.get(&function)?;
        let salt = scramble(scramble(style.seed) ^ function as u64);
        style.has_function_errors.then_some(Self { accuracy, rounder, salt })
    }

    /// The same with its absolute term `times` as large.
    fn scaled(mut self, times: f64) -> Self {
        self.accuracy.absolute *= times.abs();
        self
    }

    /// A number of the format that is within the stated accuracy of `y`. A 0 stays one.
    fn spoil(self, y: f64) -> f64 {
        let Self { accuracy, rounder, salt } = self;
        // `y` may itself be two of f64's last places from the exact value, across a power of two.
        let doubt = y.abs() * power_of_two(-51);
        let allowed = accuracy.ulps * rounder.ulp(y.abs() - doubt) + accuracy.absolute - doubt;
        let share = scramble(y.to_bits() ^ salt).cast_signed() as f64 * power_of_two(-63);
        let spoilt = rounder.nearest(y + share * allowed);
        if y != 0.0 && (spoilt - y).abs() < allowed { spoilt } else { rounder.nearest(y) }
    }
}

/// Spreads each bit over the whole word. The factor is 2^64 over the golden ratio.
fn scramble(word: u64) -> u64 {
    (0..3).fold(word, |word, _| (word ^ word >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
