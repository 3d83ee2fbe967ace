//! How a program is run and analysed.

use std::str::FromStr;

#[cfg(feature = "backends")]
use crate::backends::{certificate::Policy, profile::Profile};
use crate::bounds::Bound;
use crate::numbers::float::{FP32, IEEE32Exec};
use crate::numbers::scalar::{Accumulated, BF16, E4M3, E5M2, Engine, F16, Products, Scalar, TF32};
use crate::support::error::{Error, Result};
use crate::support::limits::Limits;

/// The choices that a [`Program`](super::Program)'s methods take. Each reads those that concern
/// it, and `None` leaves a choice to the program.
#[derive(Clone, Default, Debug)]
pub struct Options {
    /// What to compute in. By default f32, or f64 for an imported model that computes in that.
    pub arithmetic: Option<Arithmetic>,
    /// The kind of bound. By default tight, or running if there is a profile.
    pub bound: Option<Bound>,
    /// The backend. Bounds then hold for all of its executions too. Verdicts, tolerances and
    /// certificates have a default, from the formats of the model and of the candidate.
    #[cfg(feature = "backends")]
    pub profile: Option<Profile>,
    /// Whether the judge fails a value that the profile does not allow, even if its error has the
    /// usual size.
    #[cfg(feature = "backends")]
    pub strict: bool,
    /// What a certificate may assume of the backend. By default, whatever the profile says.
    #[cfg(feature = "backends")]
    pub policy: Option<Policy>,
    /// The limits on memory and precision. By default, those of the calling thread.
    pub limits: Option<Limits>,
}

impl Options {
    /// The defaults, but for the scalar `S`.
    pub fn of<S: Scalar>() -> Self {
        Self { arithmetic: Some(Arithmetic::of::<S>()), ..Self::default() }
    }

    /// The defaults, but for `profile`.
    #[cfg(feature = "backends")]
    pub fn under(profile: &Profile) -> Self {
        Self { profile: Some(profile.clone()), ..Self::default() }
    }

    pub(super) fn limited<T>(&self, work: impl FnOnce() -> T) -> T {
        self.limits.unwrap_or_else(Limits::current).apply(work)
    }
}

/// A [`Scalar`] that is chosen at run time. It parses from the names in [`NAMED`](Self::NAMED).
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Arithmetic(pub(super) Engine);

impl Arithmetic {
    /// Those that have a name, each with a description.
    pub const NAMED: [(&str, Self, &str); 11] = [
        ("f32", Self::of::<f32>(), "The CPU's binary32"),
        ("f64", Self::of::<f64>(), "The CPU's binary64"),
        (
            "fp32",
            Self::of::<FP32>(),
            "Exact reals, rounded to binary32 after each operation (slow)",
        ),
        ("ieee32", Self::of::<IEEE32Exec>(), "Binary32 in integer arithmetic (slow)"),
        ("f16", Self::of::<Accumulated<F16>>(), "f16 tensors and f32 sums"),
        ("bf16", Self::of::<Accumulated<BF16>>(), "bf16 tensors and f32 sums"),
        (
            "tf32",
            Self::of::<Products<TF32>>(),
            "f32, but matrix products round their operands to TF32",
        ),
        ("e4m3", Self::of::<Accumulated<E4M3>>(), "FP8 E4M3 tensors and f32 sums"),
        ("e5m2", Self::of::<Accumulated<E5M2>>(), "FP8 E5M2 tensors and f32 sums"),
        ("pure-f16", Self::of::<F16>(), "f16 for every operation, each step of a sum too"),
        ("pure-bf16", Self::of::<BF16>(), "bf16 for every operation"),
    ];

    /// That of the scalar `S`.
    pub const fn of<S: Scalar>() -> Self {
        Self(S::ENGINE)
    }
}

impl FromStr for Arithmetic {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::NAMED.iter().find(|own| own.0.eq_ignore_ascii_case(name));
        found.map(|own| own.1).ok_or_else(|| {
            let names = Self::NAMED.map(|own| own.0).join(", ");
            Error::Invalid(format!("there is no arithmetic {name:?}: choose one of {names}"))
        })
    }
}
