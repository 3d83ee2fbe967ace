//! What the interpreter needs of a scalar beyond its arithmetic.

use std::sync::Arc;

use super::masked::Masked;
use super::{narrow, zip, zip_loop};
use crate::graph::primitive::{Kernel, Rule, matmul};
use crate::kernel::{
    Accumulation, Matrix, RunFormula, formula_f32, formula_f64, gemm_f32, gemm_f64,
};
use crate::numbers::ball::Grid;
use crate::numbers::data::{Buffer, Data, Shared, Signs};
use crate::numbers::float::{BinaryFormat, IEEE32Exec};
use crate::numbers::real::Real;
use crate::numbers::scalar::Scalar;

/// Only `f32` carries narrower formats. In the others, a node has a format only if it is a cast.
pub(crate) trait Machine: Scalar {
    /// Whether the CPU has its operations.
    const NATIVE: bool = false;
    /// Whether its sums, products and choices are so short that each is worth a loop of its own.
    const INLINED: bool = Self::NATIVE;
    /// The grid that it rounds to, or for [`Real`] the one that reports round its values to.
    const GRID: Grid;

    /// See [`Domain::FORMULA`](super::Domain::FORMULA).
    const FORMULA: Option<RunFormula<Self>> = None;

    fn share(_data: &Data) -> Option<Shared<Self>> {
        None
    }

    fn into_data(values: Shared<Self>) -> Data;

    /// Finds the signs of some values, if [`Machine::into_data`] keeps them as they are.
    const SIGNS: Option<fn(&[Self]) -> Signs> = None;

    fn cast(&self, format: BinaryFormat) -> Self {
        Self::from_f64(format.round(self.to_f64()))
    }

    fn map<const N: usize, R: Rule<N>>(
        format: Option<BinaryFormat>,
        args: [&[Self]; N],
        out: &mut [Self],
    ) {
        if const { R::IS_CAST }
            && let Some(format) = format
        {
            zip_loop(args, out, |x| x[0].cast(format));
        } else {
            plain_map::<N, R, Self>(args, out);
        }
    }

    fn matmul(_: Option<BinaryFormat>, a: Matrix<Self>, b: Matrix<Self>, out: &mut [Self]) {
        matmul::value(a, b, out);
    }
}

fn plain_map<const N: usize, R: Rule<N>, S: Machine>(args: [&[S]; N], out: &mut [S]) {
    if const { S::NATIVE } {
        zip(
            args,
            out,
            #[inline(always)]
            |x| R::value(x),
        );
    } else if const {
        S::INLINED && matches!(R::KERNEL, Kernel::Exact(_) | Kernel::Sum | Kernel::Product)
    } {
        zip_loop(args, out, R::value);
    } else {
        call_each(args, out, R::value);
    }
}

/// One loop for all primitives of `N` operands.
#[inline(never)]
fn call_each<const N: usize, S: Clone>(args: [&[S]; N], out: &mut [S], f: fn([&S; N]) -> S) {
    zip_loop(args, out, f);
}

/// Evaluates `$body` with `$machine` naming the scalar that runs `$engine`.
macro_rules! with_machine {
    ($engine:expr, $machine:ident => $body:expr) => {
        with_machine!($engine, $machine => $body,
            Engine::Real => $crate::numbers::real::Real,
            Engine::FP32 => $crate::execution::Masked,
            Engine::IEEE32Exec => $crate::numbers::float::IEEE32Exec,
            Engine::F32 | Engine::Emulated(_) => f32,
            Engine::F64 => f64)
    };
    ($engine:expr, $machine:ident => $body:expr, $($pattern:pat => $scalar:ty),*) => {
        match $engine {
            $($pattern => {
                type $machine = $scalar;
                $body
            })*
        }
    };
}
pub(crate) use with_machine;

/// The methods of a scalar that [`Data`] holds as it is.
macro_rules! stored_as {
    ($variant:ident) => {
        fn share(data: &Data) -> Option<Shared<Self>> {
            if let Data::$variant(values) = data { Some(values.clone()) } else { None }
        }

        fn into_data(values: Shared<Self>) -> Data {
            Data::$variant(values)
        }
    };
}

impl Machine for f32 {
    const NATIVE: bool = true;
    const GRID: Grid = Grid::F32;
    const SIGNS: Option<fn(&[f32]) -> Signs> = Some(Signs::of_f32);
    const FORMULA: Option<RunFormula<f32>> = Some(formula_f32);
    stored_as!(F32);

    fn map<const N: usize, R: Rule<N>>(
        format: Option<BinaryFormat>,
        args: [&[Self]; N],
        out: &mut [Self],
    ) {
        // The constants keep each primitive from compiling the loops of the other kind.
        if const { R::F32_SLICE.is_some() } {
            narrow::function(
                format,
                R::F32_SLICE.expect("it has one"),
                plain_map::<N, R, f64>,
                args[0],
                out,
            );
        } else if let Some(format) = format {
            zip(
                args,
                out,
                #[inline(always)]
                |x| narrow::value::<N, R>(format, x),
            );
        } else {
            plain_map::<N, R, Self>(args, out);
        }
    }

    fn matmul(format: Option<BinaryFormat>, a: Matrix<Self>, b: Matrix<Self>, out: &mut [Self]) {
        match format {
            Some(format) => narrow::matmul(format, a, b, out),
            None => gemm_f32(a, b, out, Accumulation::Chain),
        }
    }
}

impl Machine for f64 {
    const NATIVE: bool = true;
    const GRID: Grid = Grid::F64;
    const SIGNS: Option<fn(&[f64]) -> Signs> = Some(Signs::of_f64);
    const FORMULA: Option<RunFormula<f64>> = Some(formula_f64);
    stored_as!(F64);

    fn matmul(_: Option<BinaryFormat>, a: Matrix<Self>, b: Matrix<Self>, out: &mut [Self]) {
        gemm_f64(a, b, out, Accumulation::Chain);
    }
}

impl Machine for Real {
    const GRID: Grid = Grid::F64;
    stored_as!(Real);

    fn map<const N: usize, R: Rule<N>>(
        _: Option<BinaryFormat>,
        args: [&[Self]; N],
        out: &mut [Self],
    ) {
        plain_map::<N, R, Self>(args, out);
    }
}

impl Machine for IEEE32Exec {
    const INLINED: bool = true;
    const GRID: Grid = Grid::F32;

    fn into_data(values: Shared<Self>) -> Data {
        Data::F32(Arc::new(Buffer::collect(values.len(), values.iter().map(|&x| x.into()))))
    }
}

impl Machine for Masked {
    const GRID: Grid = Grid::F32;

    fn into_data(values: Shared<Self>) -> Data {
        Data::of_binary32(&values)
    }

    // In `FP32` an overflow is undefined, and only a stored infinity stays one.
    fn cast(&self, format: BinaryFormat) -> Self {
        let rounded = format.round(self.to_f64());
        match self {
            Self::Finite(_) => Self::Finite(Scalar::from_f64(rounded)),
            Self::Infinite(_) => Self::from_f64(rounded),
        }
    }
}
