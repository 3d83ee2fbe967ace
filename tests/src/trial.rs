//! Bounds random programs on awkward values, and audits the bounds against `Real`.
//!
//! `ULPINE_CASES=20` runs twenty times as many cases.

use std::ops::Range;

use ulpine::prelude::*;
use ulpine::{Backward, Context, Descent, Report, Result, Scalar};

use crate::BOUNDS;
use crate::audit::{Audit, Exact, gradients_by_key, step_by_key};
use crate::draw::{Draw, Regime, Side};
use crate::network::{
    AnyRule, Example, Instruction, LOSSES, Loss, Network, random_example, random_optimizer,
};
use crate::operations::{Operation, PARTIAL};

/// The side that is bounded, and the exact points that its bounds must hold for.
pub type Sides = (Side, &'static [Side]);

pub const STORED: Sides = (Side::Stored, &[Side::Stored]);
pub const DECLARED: Sides = (Side::Declared, &[Side::Within(0), Side::Within(1)]);

/// `count` seeds that no other `family` has.
pub fn seeds(family: u64, count: u64) -> Range<u64> {
    let factor = std::env::var("ULPINE_CASES").map_or(1, |text| text.parse().expect("a number"));
    family << 32..(family << 32) + count * factor
}

/// How much of training a trial bounds.
#[derive(Clone, Copy)]
pub enum Stage {
    Forward,
    Backward,
    Update,
    /// Several steps.
    Training,
}

/// What programs are made of, and what they run in.
pub struct Suite {
    pub operations: &'static [&'static [Operation]],
    /// [`bound`] for each scalar.
    pub scalars: &'static [Bounder],
}

type Bounder = fn(&Trial, Bound) -> Result<Option<Report>>;

impl Suite {
    /// Audits one program for each of `seeds`, under every scalar and both bounds, and under one
    /// scalar in the audit mode.
    pub fn audit(&self, stage: Stage, seeds: Range<u64>, (side, points): Sides) -> Audit {
        let (mut audit, operations) = (Audit::default(), self.operations.concat());
        for seed in seeds {
            let trial = |side| Trial::new(Draw::new(seed, side), &operations, stage);
            let exact = points.iter().filter_map(|&point| trial(point).exact().unwrap());
            let mut exact: Vec<Exact> = exact.filter(is_conclusive).collect();
            let trial = trial(side);
            exact.iter_mut().for_each(|exact| trial.mark_unknown(exact));
            let name = format!("seed {seed}, {}", trial.name);
            for method in BOUNDS {
                for report in self.scalars.iter().filter_map(|run| run(&trial, method).unwrap()) {
                    exact.iter().for_each(|exact| audit.report(&report, exact, &name));
                }
            }
            let one_scalar = self.scalars[seed as usize % self.scalars.len()];
            if let Some(report) = one_scalar(&trial, Bound::Audit).unwrap() {
                exact.iter().for_each(|exact| audit.report(&report, exact, &name));
            }
        }
        audit
    }
}

/// The bounds of `trial` in `S`, unless training was refused and may have ended early.
pub fn bound<S: Scalar>(trial: &Trial, method: Bound) -> Result<Option<Report>> {
    let report = match trial.stage {
        Stage::Forward => trial.forward()?.bounds::<S>(method)?.report().clone(),
        Stage::Backward => trial.backward()?.bounds::<S>(method)?.report().clone(),
        Stage::Update => trial.descent()?.bounds::<S>(method)?.report().clone(),
        Stage::Training => {
            let (mut network, mut optimizer) = (trial.network.clone(), trial.optimizer.clone());
            let run =
                network.bound_steps::<S>(method, &trial.batches, trial.loss.1, &mut optimizer);
            run?.report().clone()
        }
    };
    Ok((!report.was_refused()).then_some(report))
}

/// A random program with its data.
pub struct Trial {
    stage: Stage,
    network: Network,
    batches: Vec<Example>,
    /// Where the backward pass starts from the output instead of a loss.
    seed: Option<Approx>,
    loss: Loss,
    optimizer: Optimizer<AnyRule>,
    regime: Regime,
    name: String,
}

impl Trial {
    fn new(mut draw: Draw, operations: &[Operation], stage: Stage) -> Self {
        // Exact arithmetic slows down with every stage.
        let longest = match stage {
            Stage::Forward => 6,
            Stage::Backward => 4,
            Stage::Update => 3,
            Stage::Training => 2,
        };
        let network = Network::random(&mut draw, operations, longest);
        let (rows, loss) = (1 + draw.below(3), draw.pick(LOSSES));
        Self {
            name: format!("{:?}, {}, {}", draw.regime, network.listing(), loss.0),
            batches: (0..2 + draw.below(2)).map(|_| random_example(&mut draw, rows)).collect(),
            seed: (draw.below(3) == 0).then(|| draw.tensor(&[rows, 3])),
            optimizer: random_optimizer(&mut draw, &network),
            regime: draw.regime,
            stage,
            network,
            loss,
        }
    }

    fn forward(&self) -> Result<Context<'_, Network>> {
        self.network.context(&self.batches[0].0)
    }

    fn backward(&self) -> Result<Backward<'_, Network>> {
        let context = self.forward()?;
        if self.seed.is_none() {
            return context.loss(self.loss.1, &self.batches[0].1);
        }
        let mut seeds = context.seeds();
        seeds.output = self.seed.clone();
        context.backward(&seeds)
    }

    fn descent(&self) -> Result<Descent<'_, Network>> {
        self.backward()?.descend(&self.optimizer)
    }

    /// `Real` calls a value undefined if it passes 2^(2^20), or if an exponent is enclosed too widely.
    /// Balls reach further. So where huge, finite numbers meet only operations that are defined
    /// everywhere, an undefined result is one that `Real` does not know.
    fn mark_unknown(&self, exact: &mut Exact) {
        let is_partial = |line: &Instruction| PARTIAL.contains(&line.operation.0);
        if self.regime == Regime::Overflowing && !self.network.program.iter().any(is_partial) {
            let unknown = Real::from_f64(f64::MIN).hull(&Real::from_f64(f64::MAX));
            exact
                .values_mut()
                .flatten()
                .filter(|x| x.is_undefined())
                .for_each(|x| *x = unknown.clone());
        }
    }

    /// The results in the reals, unless a step before the last is refused.
    fn exact(mut self) -> Result<Option<Exact>> {
        if matches!(self.stage, Stage::Forward) {
            self.network.spell_out_zeros();
        }
        Ok(Some(match self.stage {
            Stage::Forward => (self.forward()?.exact()?.iter())
                .filter(|(key, _)| !key.starts_with("input/") && !key.starts_with("param/"))
                .map(|(key, values)| (key, values.clone()))
                .collect(),
            Stage::Backward => gradients_by_key(self.backward()?.exact()?),
            Stage::Update => step_by_key(self.descent()?.exact()?),
            Stage::Training => {
                for batch in self.batches.drain(..self.batches.len() - 1) {
                    if self.network.step::<Real>(&batch, self.loss.1, &mut self.optimizer).is_err()
                    {
                        return Ok(None);
                    }
                }
                self.seed = None;
                step_by_key(self.descent()?.exact()?)
            }
        }))
    }
}

/// Whether `Real` could follow the loss. It cannot take the softmax of irrational logits so large
/// that their enclosures are wider than 1. Balls can: they know that no shifted logit is above 0.
fn is_conclusive(exact: &Exact) -> bool {
    let is_wide =
        |x: &Real| x.bounds().is_some_and(|(low, high)| Real::from(high - low).to_f64() > 1.0);
    let has_no_loss =
        exact.get("output/loss").is_some_and(|loss| loss.iter().any(Real::is_undefined));
    !(has_no_loss && exact["output/prediction"].iter().any(is_wide))
}
