//! Loss scaling, which keeps small gradients from underflowing in f16.

use std::ops::Bound::{Excluded, Unbounded};

use super::contract::POSITIVE;
use super::{Contract, Optimizer, Recipe, check_range};
use crate::program::training::{Action, Cycle, Turn};
use crate::support::error::Result;

/// A factor that the backward pass starts from. The optimizer divides the gradients by it again.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum LossScaling {
    /// A fixed factor. A step whose gradients overflow is refused.
    Static(f64),
    /// A factor that follows the gradients. A step whose gradients overflow is skipped.
    Dynamic(DynamicScaling),
}

/// PyTorch's `GradScaler`, with its names and its defaults.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct DynamicScaling {
    /// The first scale; 65,536 by default.
    pub init_scale: f64,
    /// Multiplies the scale after `growth_interval` steps in a row were taken; 2 by default.
    pub growth_factor: f64,
    /// Multiplies the scale after a step was skipped; 0.5 by default.
    pub backoff_factor: f64,
    /// 2,000 by default.
    pub growth_interval: u64,
    /// The least scale; 1 by default. At this scale, a step whose gradients are not finite is
    /// refused with its cause. PyTorch has no such limit, and would skip every step in silence.
    pub min_scale: f64,
}

impl Default for DynamicScaling {
    fn default() -> Self {
        Self {
            init_scale: 65_536.0,
            growth_factor: 2.0,
            backoff_factor: 0.5,
            growth_interval: 2_000,
            min_scale: 1.0,
        }
    }
}

impl LossScaling {
    /// Dynamic scaling with PyTorch's defaults.
    pub fn dynamic() -> Self {
        Self::Dynamic(DynamicScaling::default())
    }

    fn check(self) -> Result<()> {
        match self {
            Self::Static(scale) => check_range("loss scale", scale, POSITIVE),
            Self::Dynamic(own) => {
                check_range("min_scale", own.min_scale, POSITIVE)?;
                check_range("init_scale", own.init_scale, own.min_scale..)?;
                check_range("growth_factor", own.growth_factor, (Excluded(1.0), Unbounded))?;
                check_range("backoff_factor", own.backoff_factor, (Excluded(0.0), Excluded(1.0)))?;
                check_range("growth_interval", own.growth_interval as f64, 1.0..)
            }
        }
    }
}

impl DynamicScaling {
    /// Where the next step starts, after one at `scale` that ended as `cycle` says.
    fn adjusted(self, scale: f64, cycle: Cycle) -> Cycle {
        let (streak, grown) = (cycle.streak.saturating_add(1), scale * self.growth_factor);
        let (scale, streak) = if cycle.overflowed {
            ((scale * self.backoff_factor).max(self.min_scale), 0)
        } else if streak < self.growth_interval {
            (scale, streak)
        } else {
            (if (grown as f32).is_finite() { grown } else { scale }, 0)
        };
        Cycle { scale: Some(scale), streak, ..Cycle::default() }
    }
}

impl<C: Contract> Optimizer<C> {
    /// Scales the loss before the backward pass, and unscales the gradients after it.
    pub fn with_loss_scaling(mut self, scaling: LossScaling) -> Result<Self> {
        scaling.check()?;
        self.settings.scaling = Some(scaling);
        Ok(self)
    }

    /// The loss scale of the next batch. It is 1 without loss scaling.
    pub fn loss_scale(&self) -> f64 {
        self.recipe().loss_scale()
    }
}

impl Recipe<'_> {
    pub(super) fn loss_scale(&self) -> f64 {
        match self.settings.scaling {
            None => 1.0,
            Some(LossScaling::Static(scale)) => scale,
            Some(LossScaling::Dynamic(own)) => self.memory.cycle.scale.unwrap_or(own.init_scale),
        }
    }

    /// What the next batch does. As in PyTorch, one overflow spoils all batches of a step, and
    /// the scale changes only after the last of them.
    pub(super) fn turn(&self) -> Turn {
        let (cycle, scale) = (self.memory.cycle, self.loss_scale());
        let is_last = cycle.pending >= self.settings.earlier_batches;
        let dynamic = match self.settings.scaling {
            Some(LossScaling::Dynamic(own)) => Some(own),
            _ => None,
        };
        let next = |overflowed| match dynamic {
            _ if !is_last => Cycle { pending: cycle.pending + 1, overflowed, ..cycle },
            Some(own) => own.adjusted(scale, Cycle { overflowed, ..cycle }),
            None => Cycle::default(),
        };
        let action = match (cycle.overflowed, is_last) {
            (true, _) => Action::Skip,
            (false, true) => Action::Update,
            (false, false) => Action::Accumulate,
        };
        let may_skip = !cycle.overflowed && dynamic.is_some_and(|own| scale > own.min_scale);
        Turn { action, next: next(cycle.overflowed), after_overflow: may_skip.then(|| next(true)) }
    }
}
