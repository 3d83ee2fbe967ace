//! The exact, runtime and bound evaluations of a recorded computation.

use ndarray::ArrayD;

use super::views::{Leaf, Results};
use crate::bounds::{Bound, Bounded};
use crate::numbers::data::Approx;
use crate::numbers::real::Real;
use crate::numbers::scalar::Scalar;
use crate::program::{Bounds, Options, Program};
use crate::support::error::Result;
#[cfg(feature = "backends")]
use crate::{
    certificate::{Certificate, Checked, InputBox, Policy, Ranged, Ranges, RealExecution, Replay},
    judge::{Candidate, Judgement, Tolerance},
    profile::Profile,
};

/// A recorded computation, which can be evaluated in three ways.
pub trait Evaluate {
    /// The results, with a `T` for each tensor.
    type Values<T: Leaf>;

    /// The same computation without its types, which does the work of every method here.
    fn program(&self) -> Result<Program>;

    #[doc(hidden)]
    fn arrange<T: Leaf>(&self, results: Results<T>) -> Self::Values<T>;

    /// Evaluates in the real numbers, from the stored values. This is slow.
    fn exact(&self) -> Result<Self::Values<ArrayD<Real>>> {
        self.runtime()
    }

    /// Evaluates as the scalar `S` does.
    fn runtime<S: Scalar>(&self) -> Result<Self::Values<ArrayD<S>>> {
        Ok(self.arrange(arrays(self.program()?.run(&Options::of::<S>())?)))
    }

    /// Evaluates as a backend that `profile` allows might. The `seed` chooses the order of sums,
    /// the use of fused multiply-adds and reciprocals, and the errors of functions. Seven
    /// consecutive seeds have every kind of order, and functions err only with odd seeds.
    #[cfg(feature = "backends")]
    fn simulate(&self, profile: &Profile, seed: u64) -> Result<Self::Values<ArrayD<f64>>> {
        Ok(self.arrange(arrays(self.program()?.simulate(seed, &Options::under(profile))?)))
    }

    /// Measures the true errors of results that were computed elsewhere, and says whether they are
    /// what sound implementations give in the formats of `profile`.
    #[cfg(feature = "backends")]
    fn judge(&self, candidate: &Candidate, profile: &Profile) -> Result<Judgement> {
        self.program()?.judge(candidate, &Options::under(profile))
    }

    /// Like [`judge`](Self::judge), but a value that `profile` does not allow is impossible even
    /// if its error has the usual size. It is for showing that a runtime keeps to a profile.
    #[cfg(feature = "backends")]
    fn judge_strictly(&self, candidate: &Candidate, profile: &Profile) -> Result<Judgement> {
        self.program()?.judge(candidate, &Options { strict: true, ..Options::under(profile) })
    }

    /// For each element, a tolerance that no execution which `profile` allows exceeds. It suits
    /// one kernel or a few: like a running bound, it grows fast with depth.
    #[cfg(feature = "backends")]
    fn tolerances(&self, profile: &Profile) -> Result<Self::Values<Tolerance>> {
        Ok(self.arrange(self.program()?.tolerances(&Options::under(profile))?))
    }

    /// Evaluates as `S` does, and bounds the distance from the exact results. The bounds hold for
    /// all exact inputs, seeds, parameters and state within their declared errors, and not
    /// negative where they are declared nonnegative.
    fn bounds<S: Scalar>(&self, method: Bound) -> Result<Bounds<Self::Values<Bounded>>> {
        let options = Options { bound: Some(method), ..Options::of::<S>() };
        let Bounds { values, report } = self.program()?.bound(&options)?;
        Ok(Bounds { values: self.arrange(values), report })
    }

    /// Running bounds that hold for `S`, and for every execution that `profile` allows too.
    #[cfg(feature = "backends")]
    fn bounds_under<S: Scalar>(&self, profile: &Profile) -> Result<Bounds<Self::Values<Bounded>>> {
        let options = Options { profile: Some(profile.clone()), ..Options::of::<S>() };
        let Bounds { values, report } = self.program()?.bound(&options)?;
        Ok(Bounds { values: self.arrange(values), report })
    }

    /// Each element's range and round-off bound, for all of `inputs` on any backend of `profile`.
    /// It is refused if something may overflow, divide by zero or leave its domain.
    #[cfg(feature = "backends")]
    fn ranges(&self, inputs: &InputBox, profile: &Profile) -> Result<Ranges<Self::Values<Ranged>>> {
        Ok(self.program()?.ranges(inputs, &Options::under(profile))?.map(|own| self.arrange(own)))
    }

    /// The [`ranges`](Self::ranges) as a certificate that someone else can [`check`](Self::check).
    #[cfg(feature = "backends")]
    fn certify(&self, inputs: &InputBox, profile: &Profile) -> Result<Certificate> {
        self.program()?.certify(inputs, &Options::under(profile))
    }

    /// Like [`certify`](Self::certify), if the backend plan assumes no more than `policy` allows.
    #[cfg(feature = "backends")]
    fn certify_with(
        &self,
        inputs: &InputBox,
        profile: &Profile,
        policy: &Policy,
    ) -> Result<Certificate> {
        let options = Options { policy: Some(policy.clone()), ..Options::under(profile) };
        self.program()?.certify(inputs, &options)
    }

    /// Recomputes `certificate` for this computation, and says what differs if anything does.
    /// Of an input that has a range, only the shape is used.
    #[cfg(feature = "backends")]
    fn check(&self, certificate: &Certificate) -> Result<Checked> {
        self.program()?.check(certificate, &Options::default())
    }

    /// Evaluates as [`IEEE32Exec`](crate::IEEE32Exec) does, and compares each node with its checked
    /// range. The stored values must be in the box.
    #[cfg(feature = "backends")]
    fn replay(&self, checked: &Checked) -> Result<Replay> {
        self.program()?.replay(checked, &Options::default())
    }

    /// Encloses the evaluation in the real numbers, and compares each node with its checked range.
    /// The stored values must be in the box.
    #[cfg(feature = "backends")]
    fn enclose(&self, checked: &Checked) -> Result<RealExecution> {
        self.program()?.enclose(checked, &Options::default())
    }
}

pub(super) fn arrays<S: Scalar>(results: Results<Approx>) -> Results<ArrayD<S>> {
    results.into_iter().map(|(key, own)| (key, own.values())).collect()
}
