//! An operation or a layer, with the inputs and the results that PyTorch had.

use std::ops::Range;
use std::sync::LazyLock;

use ndarray::{ArrayD, Axis, Slice};
use ulpine::formats::{BF16, Mixed};
use ulpine::prelude::*;
use ulpine::{Backward, Report, Result};
use ulpine_tests::audit::{Exact, gradients_by_key};
use ulpine_tests::formula::Any;
use ulpine_tests::stored::{Arrays, read_arrays};

pub static FIXTURE: LazyLock<Arrays> =
    LazyLock::new(|| read_arrays(include_bytes!("../../fixtures/architectures.safetensors")));

/// Three rows of tokens. 0 is padding: the first row starts with it, and the second is all padding.
pub type Ids = Indices![Batch; 3];

/// The tensors of the fixture under one prefix.
#[derive(Clone)]
pub struct Stored(pub String);

impl Stored {
    pub fn case(name: &str) -> Self {
        Self(format!("{name}/"))
    }

    pub fn under(&self, layer: &str) -> Self {
        Self(format!("{}{layer}.", self.0))
    }

    pub fn get(&self, key: &str) -> Option<&'static ArrayD<f64>> {
        FIXTURE.get(&format!("{}{key}", self.0))
    }

    pub fn param<S: Shape>(&self, name: &str) -> Param<S> {
        Param::new(self.get(name).unwrap()).unwrap()
    }

    fn input(&self, rows: Slice) -> (Approx, Approx, Approx) {
        let floats = |key| Approx::new(&self.get(key).unwrap().slice_axis(Axis(0), rows));
        let ids = FIXTURE["ids"].slice_axis(Axis(0), rows).mapv(|id| id as i64);
        (floats("input/a"), floats("input/b"), Approx::new(&ids))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Arithmetic {
    F64,
    F32,
    Ieee32,
    Fp32,
    MixedBf16,
}

pub trait Subject: Sync {
    fn name(&self) -> &'static str;
    /// The output and the gradients in the reals.
    fn exact(&self) -> Exact;
    /// The output and the gradients, with their bounds.
    fn bound(&self, arithmetic: Arithmetic, method: Bound) -> Report;
    /// The output in f32 for some rows of the input.
    fn predict(&self, rows: Range<usize>) -> ArrayD<f32>;
}

#[derive(Model)]
struct Probe<L> {
    layer: L,
    #[model(skip)]
    apply: fn(&L, Any, Any, Ids) -> Any,
    #[model(skip)]
    name: &'static str,
}

#[forward]
impl<L> Probe<L> {
    fn forward(&self, a: Any, b: Any, ids: Ids) -> Any {
        (self.apply)(&self.layer, a, b, ids)
    }
}

impl<L: Model> Probe<L> {
    fn backward(&self) -> Result<Backward<'_, Self>> {
        let stored = Stored::case(self.name);
        let context = self.context(&stored.input(Slice::from(..)))?;
        let mut seeds = context.seeds();
        seeds.output = stored.get("cotangent").map(|cotangent| Approx::new(cotangent));
        context.backward(&seeds)
    }
}

impl<L: Model + Sync> Subject for Probe<L> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn exact(&self) -> Exact {
        gradients_by_key(self.backward().unwrap().exact().unwrap())
    }

    fn bound(&self, arithmetic: Arithmetic, method: Bound) -> Report {
        let backward = self.backward().unwrap();
        let bounds = match arithmetic {
            Arithmetic::F64 => backward.bounds::<f64>(method),
            Arithmetic::F32 => backward.bounds::<f32>(method),
            Arithmetic::Ieee32 => backward.bounds::<IEEE32Exec>(method),
            Arithmetic::Fp32 => backward.bounds::<FP32>(method),
            Arithmetic::MixedBf16 => backward.bounds::<Mixed<BF16>>(method),
        };
        bounds.unwrap().report().clone()
    }

    fn predict(&self, rows: Range<usize>) -> ArrayD<f32> {
        Predict::predict::<f32>(self, &Stored::case(self.name).input(rows.into())).unwrap()
    }
}

/// The case `name`: a layer that `load` makes from the fixture, and how to `apply` it.
pub fn layer<L: Model + Sync + 'static>(
    name: &'static str,
    load: fn(&Stored) -> L,
    apply: fn(&L, Any, Any, Ids) -> Any,
) -> Box<dyn Subject> {
    Box::new(Probe { layer: load(&Stored::case(name)), apply, name })
}

#[derive(Model)]
pub struct NoLayer;

/// The case `name`, which has no parameters.
pub fn function(name: &'static str, apply: fn(&NoLayer, Any, Any, Ids) -> Any) -> Box<dyn Subject> {
    layer(name, |_| NoLayer, apply)
}

/// `x` with the shape that follows it, as in `Tensor![..]`.
macro_rules! shaped {
    ($x:expr => $($shape:tt)*) => {
        $x.reshape_dyn::<Tensor![$($shape)*]>()
    };
}

pub(crate) use shaped;
