//! The domain of a scalar's own values.

use std::marker::PhantomData;
use std::sync::Arc;

use ndarray::aview1;

use super::{Domain, Site, Source, zip};
use crate::ball::Grid;
use crate::data::{Buffer, Data, Shared, Storable};
use crate::float::{FP32, IEEE32Exec};
use crate::kernel::{Accumulation, Matrix, gemm_f32, gemm_f64};
use crate::primitive::{Rule, SliceFn, matmul};
use crate::real::Real;
use crate::scalar::Scalar;

/// How the interpreter computes with a scalar.
pub(crate) trait Machine: Scalar + Storable {
    /// Whether the CPU has its operations.
    const NATIVE: bool = false;
    /// The grid that it rounds to, or for [`Real`] the one that reports round its values to.
    const GRID: Grid;

    fn share(_data: &Data) -> Option<Shared<Self>> {
        None
    }

    fn into_data(values: Shared<Self>) -> Data {
        Self::store(aview1(&values).into_dyn())
    }

    fn tuned<const N: usize, R: Rule<N>>() -> Option<SliceFn<Self>> {
        None
    }

    fn matmul(a: Matrix<Self>, b: Matrix<Self>, out: &mut [Self]) {
        matmul::value(a, b, out);
    }
}

/// Evaluates `$body` with `$machine` naming the scalar that `$engine` stands for.
macro_rules! with_machine {
    ($engine:expr, $machine:ident => $body:expr) => {
        with_machine!($engine, $machine => $body,
            Real: $crate::real::Real, FP32: $crate::float::FP32,
            IEEE32Exec: $crate::float::IEEE32Exec, F32: f32, F64: f64)
    };
    ($engine:expr, $machine:ident => $body:expr, $($variant:ident: $scalar:ty),*) => {
        match $engine {
            $($crate::scalar::Engine::$variant => {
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
    stored_as!(F32);

    fn tuned<const N: usize, R: Rule<N>>() -> Option<SliceFn<Self>> {
        R::F32_SLICE
    }

    fn matmul(a: Matrix<Self>, b: Matrix<Self>, out: &mut [Self]) {
        gemm_f32(a, b, out, Accumulation::Chain);
    }
}

impl Machine for f64 {
    const NATIVE: bool = true;
    const GRID: Grid = Grid::F64;
    stored_as!(F64);

    fn matmul(a: Matrix<Self>, b: Matrix<Self>, out: &mut [Self]) {
        gemm_f64(a, b, out, Accumulation::Chain);
    }
}

impl Machine for Real {
    const GRID: Grid = Grid::F64;
    stored_as!(Real);
}

impl Machine for IEEE32Exec {
    const GRID: Grid = Grid::F32;
}

impl Machine for FP32 {
    const GRID: Grid = Grid::F32;
}

/// Computes what the scalar `S` computes.
#[derive(Default)]
pub(crate) struct Values<S>(PhantomData<S>);

impl<S: Machine> Values<S> {
    /// Values of `S` that were widened to f64, in the form that `S` stores them in.
    pub fn store<T>(widened: &[T], value: impl Fn(&T) -> f64) -> Data {
        S::into_data(Arc::new(Buffer::mapped(widened, |x| S::from_f64(value(x)))))
    }
}

impl<S: Machine> Domain for Values<S> {
    type Element = S;

    const COST: usize = if S::NATIVE { size_of::<S>() / 2 } else { 100 };
    const ENCLOSES: bool = false;

    fn share(&self, source: &Source) -> Option<Shared<S>> {
        S::share(&source.stored.data)
    }

    fn load(&self, source: &Source, start: usize, out: &mut [S]) {
        source.stored.data.read(start, out, S::from_f64, S::from_real);
    }

    fn constant(&self, value: &Real) -> S {
        S::from_real(value)
    }

    fn map<const N: usize, R: Rule<N>>(&self, _: &Site, args: [&[S]; N], out: &mut [S]) {
        match S::tuned::<N, R>() {
            Some(tuned) => tuned(args[0], out),
            None => zip(
                S::NATIVE,
                args,
                out,
                #[inline(always)]
                |x| R::value(x),
            ),
        }
    }

    fn matmul(&self, a: Matrix<S>, b: Matrix<S>, out: &mut [S]) {
        S::matmul(a, b, out);
    }
}
