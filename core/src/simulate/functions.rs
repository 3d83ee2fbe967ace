//! Elementwise operations, with the errors that a profile allows them.

use super::rounding::Rounder;
use super::style::Style;
use crate::data::Buffer;
use crate::error::Result;
use crate::exec::{Run, Values};
use crate::float::{BinaryFormat, power_of_two};
use crate::graph::{Elementwise, NodeId};
use crate::profile::{Accuracy, Function};

pub(super) fn map(
    run: &Run,
    id: NodeId,
    op: Elementwise,
    args: &[&[f64]],
    style: &Style,
    rounder: Rounder,
) -> Result<Buffer<f64>> {
    let function = function_of(op);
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
    for (y, &x) in out.iter_mut().zip(args[0]) {
        *y = match op {
            Elementwise::Exp if x == 0.0 => 1.0,
            Elementwise::Exp | Elementwise::Sqrt => flaw.spoil(*y).abs(),
            _ => flaw.spoil(*y),
        };
    }
    Ok(out)
}

fn function_of(op: Elementwise) -> Option<Function> {
    Some(match op {
        Elementwise::Div => Function::Divide,
        Elementwise::Sqrt => Function::Sqrt,
        Elementwise::Exp => Function::Exp,
        Elementwise::ExpM1 => Function::ExpM1,
        Elementwise::Ln => Function::Ln,
        Elementwise::Ln1p => Function::Ln1p,
        Elementwise::Tanh => Function::Tanh,
        Elementwise::Erf => Function::Erf,
        Elementwise::Erfc => Function::Erfc,
        Elementwise::Sin => Function::Sin,
        Elementwise::Cos => Function::Cos,
        _ => return None,
    })
}

/// The error of one library's function. As in a real one, equal values get equal errors.
#[derive(Clone, Copy)]
pub(super) struct Flaw {
    accuracy: Accuracy,
    rounder: Rounder,
    salt: u64,
}

impl Flaw {
    pub fn of(function: Function, style: &Style, rounder: Rounder) -> Option<Self> {
        let accuracy = *style.profile.accuracy.get(&function)?;
        let salt = scramble(style.seed) ^ function as u64;
        style.has_function_errors.then_some(Self { accuracy, rounder, salt })
    }

    /// A number of the format that is within the stated accuracy of `y`. A 0 stays one.
    pub fn spoil(self, y: f64) -> f64 {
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
