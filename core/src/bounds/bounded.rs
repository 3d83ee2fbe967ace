//! A computed tensor with a bound on the error of each element.

use std::fmt;
use std::sync::Arc;

use ndarray::ArrayD;

use super::cause::Search;
use super::meter::Extremes;
use super::{Bound, Cause};
use crate::execution::KeptStep;
use crate::graph::NodeId;
use crate::numbers::ball::{LANES, down, up};
use crate::numbers::data::{Approx, Buffer, Shared};
use crate::numbers::real::Real;
use crate::numbers::scalar::Engine;
use crate::support::error::Result;

/// How much a tensor's bound says.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
pub enum Status {
    /// The bound is within 1% of the true error, or under 2^-16 ulp of the largest value (or
    /// 2^-1020, if that is more).
    Tight,
    /// The bound holds, but may be far above the true error.
    Loose,
    /// The figures are no bounds, but an [estimate](Bound::Estimate).
    Estimate,
    /// Some elements have no finite bound. The others keep theirs.
    Unbounded,
    /// There is no such tensor: the loss or the seeds do not depend on this parameter or node.
    NoGradient,
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tight => "tight",
            Self::Loose => "loose",
            Self::Estimate => "estimate",
            Self::Unbounded => "unbounded",
            Self::NoGradient => "no gradient",
        })
    }
}

/// A computed tensor, with |computed − exact| ≤ bound for each element. Cloning shares them.
#[derive(Clone)]
pub struct Bounded {
    /// F32 or F64.
    pub(crate) computed: Approx,
    pub(crate) bounds: Shared<f64>,
    pub(crate) cause: Option<Arc<Cause>>,
    /// For an updated parameter, its values before.
    pub(crate) before: Option<Approx>,
    pub(super) extremes: Extremes,
    pub(super) status: Status,
}

impl Bounded {
    pub(crate) fn no_gradient() -> Self {
        Self {
            computed: Approx::from_f32(vec![0], || 0.0),
            bounds: Arc::new(Buffer::scratch(0)),
            cause: None,
            before: None,
            extremes: Extremes { upper: f64::INFINITY, ..Extremes::default() },
            status: Status::NoGradient,
        }
    }

    /// The largest bound of any element. It is infinite if there is none or no gradient, and is
    /// only an estimate if the status says so.
    pub fn error(&self) -> f64 {
        self.extremes.upper
    }

    /// Some element's error is at least this. A running bound and an estimate give 0.
    pub fn error_lower(&self) -> f64 {
        self.extremes.lower
    }

    /// A bound on the root mean square of the elements' errors.
    ///
    /// With m the largest bound and n the count, it is m √(Σ (bᵢ/m)² / n). Each term has the error of
    /// three roundings and at most n − 1 more in the sum, so the exact sum is at most 1 + (n + 2)·2⁻⁵² times
    /// the computed one, for n < 2⁵⁰. That also covers underflow, since the largest term is 1.
    pub fn rms_error(&self) -> f64 {
        let (largest, count) = (self.error(), self.bounds.len() as f64);
        if !largest.is_normal() {
            return largest;
        }
        let mut lanes = [0.0; LANES];
        for part in self.bounds.chunks(LANES) {
            let squares = part.iter().map(|bound| bound / largest).map(|share| share * share);
            lanes.iter_mut().zip(squares).for_each(|(sum, square)| *sum += square);
        }
        let sum = up::mul(lanes.iter().sum(), up::add(1.0, (count + 2.0) * f64::EPSILON));
        up::mul(largest, up::sqrt(up::div(sum, count))).min(largest)
    }

    /// The largest finite computed value, in absolute terms.
    pub fn magnitude(&self) -> f64 {
        self.extremes.magnitude
    }

    /// [`error`](Self::error) over [`magnitude`](Self::magnitude). Where only zeros were computed
    /// the error is the whole exact value, so this is at most 1 unless the tensor is unbounded.
    pub fn relative_error(&self) -> f64 {
        let is_all_lost = self.magnitude() == 0.0 && self.error() > 0.0 && self.error().is_finite();
        if is_all_lost { 1.0 } else { ratio(self.error(), self.magnitude()) }
    }

    /// For an updated parameter, [`error`](Self::error) over the largest change of any element.
    pub fn error_relative_to_step(&self) -> Option<f64> {
        let (before, after) = (self.before.as_ref()?.data.rounded(), self.computed.data.rounded());
        let changes = before.iter().zip(&*after).map(|(&a, &b)| down::distance(a, b));
        Some(ratio(self.error(), changes.fold(0.0, f64::max)))
    }

    /// How much the bound says.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Why the first unbounded element is unbounded, if there is one.
    pub fn cause(&self) -> Option<&Cause> {
        self.cause.as_deref()
    }

    /// The computed values. Those of [`Real`](crate::Real) are rounded to f64, and the bounds
    /// count that rounding.
    pub fn values(&self) -> ArrayD<f64> {
        self.computed.values()
    }

    /// The bound of each element; infinite where there is none.
    pub fn bounds(&self) -> ArrayD<f64> {
        self.computed.arrange(&self.bounds)
    }

    /// Half the spacing of its format at its largest value.
    pub(crate) fn half_ulp(&self) -> f64 {
        self.extremes.half_ulp
    }

    /// The same values with other `bounds`. If any is infinite, that is because of `cause`.
    pub(crate) fn with_bounds(
        &self,
        bounds: impl Iterator<Item = f64>,
        cause: Option<&Arc<Cause>>,
    ) -> Self {
        let bounds = Buffer::collect(self.bounds.len(), bounds);
        let upper = bounds.iter().copied().fold(0.0, f64::max);
        let (status, cause) = match upper {
            f64::INFINITY => (Status::Unbounded, self.cause.as_ref().or(cause).cloned()),
            _ if upper < self.extremes.negligible => (Status::Tight, None),
            _ => (Status::Loose, None),
        };
        let extremes = Extremes { upper, lower: 0.0, upper_of_finite: upper, ..self.extremes };
        Self { bounds: Arc::new(bounds), extremes, status, cause, ..self.clone() }
    }

    /// The same figures, which came from a reference with no radius.
    pub(super) fn into_estimate(self) -> Self {
        let extremes = Extremes { lower: 0.0, ..self.extremes };
        Self { extremes, status: self.status.max(Status::Estimate), ..self }
    }

    /// Why the element `index` is unbounded, if it is, given that this is the node `id` of `step`.
    pub(crate) fn cause_at(
        &self,
        index: usize,
        step: &KeptStep,
        id: NodeId,
        method: Bound,
    ) -> Result<Option<Cause>> {
        if self.bounds[index].is_finite() || self.first_unbounded() == Some(index) {
            return Ok(self.cause().filter(|_| self.bounds[index].is_infinite()).cloned());
        }
        let in_computed = method == Bound::Running || !self.is_finite_at(index);
        let engine = if in_computed { step.engine } else { Engine::Real };
        let run = step.run(f64::MANTISSA_DIGITS)?;
        Ok(Some(Search::new(&run, engine, [id].into_iter())?.cause_of(id, index)))
    }

    pub(super) fn first_unbounded(&self) -> Option<usize> {
        (self.status == Status::Unbounded)
            .then(|| self.bounds.iter().position(|b| b.is_infinite()))?
    }

    pub(super) fn is_finite_at(&self, index: usize) -> bool {
        let mut finite = [false];
        self.computed.data.read_with(index, &mut finite, &f64::is_finite, &Real::is_finite);
        finite[0]
    }
}

fn ratio(error: f64, scale: f64) -> f64 {
    if error == 0.0 { 0.0 } else { up::div(error, scale) }
}

impl fmt::Debug for Bounded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bounded")
            .field("shape", &self.computed.dims)
            .field("magnitude", &self.magnitude())
            .field("error", &self.error())
            .field("status", &self.status)
            .field("cause", &self.cause)
            .finish()
    }
}
