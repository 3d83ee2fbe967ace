//! What an optimizer must say about itself.

use std::cell::Cell;
use std::ops::{Bound, RangeBounds};

use crate::graph::{Constant, Var};
use crate::models::tensor::Tensor;
use crate::shape::Dyn;
use crate::support::error::{Error, Result};

/// An update rule. Ulpine derives its exact and rounded forms and the bound between them.
///
/// ```
/// use ulpine::optim::{Contract, Slot, Update, check_range};
/// use ulpine::{Result, Tensor, shape::Dyn};
///
/// /// Divides each gradient by the root of the largest square so far.
/// struct PeakScaled {
///     rate: f64,
/// }
///
/// impl Contract for PeakScaled {
///     fn name(&self) -> &str {
///         "PeakScaled"
///     }
///     fn check(&self) -> Result<()> {
///         check_range("rate", self.rate, 0.0..)
///     }
///     fn slots(&self) -> Vec<Slot> {
///         vec![Slot::nonnegative("peak")]
///     }
///     fn update(&self, step: &mut Update) -> Tensor<Dyn> {
///         let peak = step.state("peak").maximum(step.grad.square());
///         step.set_state("peak", peak);
///         let denominator = peak.sqrt() + 1e-8;
///         step.margin("denominator", denominator);
///         step.param - step.grad / denominator * step.rate(self.rate)
///     }
/// }
/// ```
pub trait Contract {
    /// The name in reports.
    fn name(&self) -> &str;

    /// Checks the hyperparameters. It is called before every step.
    fn check(&self) -> Result<()>;

    /// The tensors that are kept for each parameter. They start at 0.
    fn slots(&self) -> Vec<Slot> {
        Vec::new()
    }

    /// The new value of one parameter.
    fn update(&self, step: &mut Update) -> Tensor<Dyn>;
}

/// A tensor of optimizer state, shaped like its parameter.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Slot {
    pub(crate) name: &'static str,
    pub(crate) nonnegative: bool,
}

impl Slot {
    /// State of either sign.
    pub const fn new(name: &'static str) -> Self {
        Self { name, nonnegative: false }
    }

    /// State that is never negative, so that its root is defined however wide its error is.
    ///
    /// Ulpine checks that the stored state is not negative, and that the update keeps it so.
    pub const fn nonnegative(name: &'static str) -> Self {
        Self { name, nonnegative: true }
    }
}

/// One parameter's part in one step.
pub struct Update {
    /// The parameter.
    pub param: Tensor<Dyn>,
    /// Its gradient, after any clipping.
    pub grad: Tensor<Dyn>,
    /// Which update of this parameter it is, counting from 1.
    pub number: u64,
    pub(crate) state: Vec<(Slot, Var)>,
    pub(crate) margins: Vec<(&'static str, Var)>,
    /// The schedule's factor for this step, if there is a schedule.
    pub(super) factor: Option<Constant>,
    pub(super) asked_for_rate: Cell<bool>,
}

impl Update {
    /// The learning rate of this step: `base`, times the factor of the optimizer's
    /// [`Schedule`](super::Schedule) if it has one.
    pub fn rate(&self, base: f64) -> Constant {
        self.asked_for_rate.set(true);
        self.factor.as_ref().map_or_else(|| base.into(), |factor| base * factor)
    }

    /// The length of each of the parameter's axes.
    pub fn shape(&self) -> Vec<usize> {
        self.param.var.dims()
    }

    /// The state in `slot`.
    #[track_caller]
    pub fn state(&self, slot: &str) -> Tensor<Dyn> {
        Tensor::new(self.position(slot).map_or(Var::DEAD, |index| self.state[index].1))
    }

    /// Replaces the state in `slot`.
    #[track_caller]
    pub fn set_state(&mut self, slot: &str, value: Tensor<Dyn>) {
        if let Some(index) = self.position(slot) {
            self.state[index].1 = value.var;
        }
    }

    /// Asks the report for a lower bound on the smallest exact element of `value`, such as a
    /// denominator's distance from 0.
    pub fn margin(&mut self, name: &'static str, value: Tensor<Dyn>) {
        self.margins.push((name, value.var));
    }

    #[track_caller]
    fn position(&self, name: &str) -> Option<usize> {
        let position = self.state.iter().position(|(slot, _)| slot.name == name);
        if position.is_none() {
            Var::fail(format!("the optimizer's `slots` has no slot called {name:?}"));
        }
        position
    }
}

/// Checks that the hyperparameter `name` is finite and in `range`.
pub fn check_range(name: &str, value: f64, range: impl RangeBounds<f64>) -> Result<()> {
    if value.is_finite() && range.contains(&value) {
        return Ok(());
    }
    let limit = |end: Bound<&f64>, closed: &str, open: &str| match end {
        Bound::Included(limit) => format!(" and {closed} {limit}"),
        Bound::Excluded(limit) => format!(" and {open} {limit}"),
        Bound::Unbounded => String::new(),
    };
    let low = limit(range.start_bound(), "at least", "above");
    let high = limit(range.end_bound(), "at most", "below");
    Err(Error::Hyperparameter { name: name.into(), value, expected: format!("finite{low}{high}") })
}

pub(super) const POSITIVE: (Bound<f64>, Bound<f64>) = (Bound::Excluded(0.0), Bound::Unbounded);
