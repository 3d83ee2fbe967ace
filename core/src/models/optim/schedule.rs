//! Learning rates that change from step to step.

use std::fmt;
use std::sync::Arc;

use super::check_range;
use crate::graph::Constant;
use crate::numbers::real::Real;
use crate::support::error::{Error, Result};

/// A factor on the learning rate, as a function of the number of steps already taken.
///
/// The factor is a [`Constant`], so the scheduled rate is exact, and Ulpine rounds it once. A backend
/// profile may let other runtimes round each of its steps.
///
/// ```
/// use ulpine::{Real, optim::Schedule};
///
/// let schedule = Schedule::warm_up(10, 0.1)?.then(10, Schedule::step_decay(100, 0.5)?);
/// assert_eq!(schedule.factor(5).value(), Real::decimal(0.55));
/// assert_eq!(schedule.factor(210).value(), Real::decimal(0.25));
/// # Ok::<(), ulpine::Error>(())
/// ```
#[derive(Clone)]
pub struct Schedule(Arc<dyn Fn(u64) -> Constant + Send + Sync>);

impl Schedule {
    /// Any function of the number of steps taken, like PyTorch's `LambdaLR`. A step whose factor
    /// is negative or not finite is refused.
    pub fn new(factor: impl Fn(u64) -> Constant + Send + Sync + 'static) -> Self {
        Self(Arc::new(factor))
    }

    /// Multiplies the rate by `decay` every `steps` steps, like PyTorch's `StepLR`.
    pub fn step_decay(steps: u64, decay: f64) -> Result<Self> {
        check_length(steps)?;
        check_range("decay", decay, 0.0..)?;
        Ok(Self::new(move |taken| Constant::from(decay).powi(taken / steps)))
    }

    /// Rises in a line from `start` to 1 over `steps` steps and stays, like PyTorch's `LinearLR`.
    pub fn warm_up(steps: u64, start: f64) -> Result<Self> {
        check_length(steps)?;
        check_range("start", start, 0.0..=1.0)?;
        Ok(Self::new(move |taken| start + (1.0 - Constant::from(start)) * progress(taken, steps)))
    }

    /// Falls along half a cosine from 1 to `end` over `steps` steps, and stays. Until then it is
    /// PyTorch's `CosineAnnealingLR` with an `eta_min` of `end` times the rate.
    pub fn cosine(steps: u64, end: f64) -> Result<Self> {
        check_length(steps)?;
        check_range("end", end, 0.0..=1.0)?;
        Ok(Self::new(move |taken| {
            if taken >= steps {
                return end.into();
            }
            let height = (1.0 + (Constant::pi() * progress(taken, steps)).cos()) / 2.0;
            end + (1.0 - Constant::from(end)) * height
        }))
    }

    /// This schedule for the first `steps` steps, and then `next` from its own step 0, like
    /// PyTorch's `SequentialLR`.
    #[must_use]
    pub fn then(self, steps: u64, next: Self) -> Self {
        Self::new(move |taken| match taken.checked_sub(steps) {
            Some(since) => next.factor(since),
            None => self.factor(taken),
        })
    }

    /// The factor for the step that follows `taken` others.
    pub fn factor(&self, taken: u64) -> Constant {
        (self.0)(taken)
    }

    pub(crate) fn checked_factor(&self, taken: u64) -> Result<Constant> {
        let factor = self.factor(taken);
        let value = factor.value();
        if value.is_finite() && !value.compare(&Real::default()).is_some_and(|sign| sign.is_lt()) {
            return Ok(factor);
        }
        Err(Error::Hyperparameter {
            name: format!("schedule.factor({taken})"),
            value: value.to_f64(),
            expected: "finite and at least 0".into(),
        })
    }
}

fn check_length(steps: u64) -> Result<()> {
    check_range("steps", steps as f64, 1.0..)
}

/// The share of `steps` that have been taken.
fn progress(taken: u64, steps: u64) -> Constant {
    Constant::from(taken.min(steps) as f64) / steps as f64
}

impl fmt::Debug for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schedule").finish_non_exhaustive()
    }
}
