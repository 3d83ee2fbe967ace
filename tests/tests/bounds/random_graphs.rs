//! Random programs on awkward values, under every scalar and both bounds, against `Real`.
//!
//! `ULPINE_CASES=20` runs twenty times as many cases.

use ulpine::prelude::*;
use ulpine::{Backward, Context, Result};
use ulpine_tests::audit::{Audit, Exact, gradients_by_key, step_by_key};
use ulpine_tests::draw::{Draw, Side};
use ulpine_tests::network::{
    AnyRule, Example, LOSSES, Loss, Network, random_example, random_optimizer,
};
use ulpine_tests::{BOUNDS, for_each_scalar};

/// The side that is bounded, and the exact points that its bounds must hold for.
type Sides = (Side, &'static [Side]);

const STORED: Sides = (Side::Stored, &[Side::Stored]);
const DECLARED: Sides = (Side::Declared, &[Side::Within(0), Side::Within(1)]);

/// `count` seeds that no other `family` has.
pub fn seeds(family: u64, count: u64) -> std::ops::Range<u64> {
    let factor = std::env::var("ULPINE_CASES").map_or(1, |text| text.parse().expect("a number"));
    family << 32..(family << 32) + count * factor
}

struct Case {
    network: Network,
    batches: Vec<Example>,
    /// Where the backward pass starts from the output instead of a loss.
    seed: Option<Approx>,
    loss: Loss,
    optimizer: Optimizer<AnyRule>,
    name: String,
}

impl Case {
    fn new(seed: u64, side: Side, longest: usize) -> Self {
        let mut draw = Draw::new(seed, side);
        let network = Network::random(&mut draw, longest);
        let (rows, loss) = (1 + draw.below(3), draw.pick(LOSSES));
        let name = format!("seed {seed}, {:?}, {}, {}", draw.regime, network.listing(), loss.0);
        Self {
            batches: (0..2 + draw.below(2)).map(|_| random_example(&mut draw, rows)).collect(),
            seed: (draw.below(3) == 0).then(|| draw.tensor(&[rows, 3])),
            optimizer: random_optimizer(&mut draw, &network),
            network,
            loss,
            name,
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

    /// The last step of training in the reals, unless an earlier one is refused.
    fn train_exactly(mut self) -> Option<Exact> {
        let (input, targets) = self.batches.pop()?;
        for batch in &self.batches {
            self.network.step::<Real>(batch, self.loss.1, &mut self.optimizer).ok()?;
        }
        let backward = self.network.context(&input).unwrap().loss(self.loss.1, &targets).unwrap();
        Some(step_by_key(backward.descend(&self.optimizer).unwrap().exact().unwrap()))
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

/// Audits `bounded` under every scalar and bound, against each of the `exact` results.
fn audit_all(audit: &mut Audit, bounded: &impl Evaluate, exact: &[Exact], name: &str) {
    for method in BOUNDS {
        for_each_scalar!(S => {
            let bounds = bounded.bounds::<S>(method).unwrap();
            for exact in exact.iter().filter(|exact| is_conclusive(exact)) {
                audit.report(bounds.report(), exact, name);
            }
        });
    }
}

fn forward(family: u64, count: u64, (side, points): Sides) -> Audit {
    let mut audit = Audit::default();
    for seed in seeds(family, count) {
        let exact = points.iter().map(|&point| {
            let nodes = Case::new(seed, point, 6).forward().unwrap().exact().unwrap();
            let computed = nodes
                .iter()
                .filter(|(key, _)| !key.starts_with("input/") && !key.starts_with("param/"));
            computed.map(|(key, values)| (key, values.clone())).collect()
        });
        let case = Case::new(seed, side, 6);
        audit_all(&mut audit, &case.forward().unwrap(), &exact.collect::<Vec<_>>(), &case.name);
    }
    audit
}

fn gradients(family: u64, count: u64, (side, points): Sides) -> Audit {
    let mut audit = Audit::default();
    for seed in seeds(family, count) {
        let exact = points.iter().map(|&point| {
            gradients_by_key(Case::new(seed, point, 4).backward().unwrap().exact().unwrap())
        });
        let case = Case::new(seed, side, 4);
        audit_all(&mut audit, &case.backward().unwrap(), &exact.collect::<Vec<_>>(), &case.name);
    }
    audit
}

fn updates(family: u64, count: u64, (side, points): Sides) -> Audit {
    let mut audit = Audit::default();
    for seed in seeds(family, count) {
        let exact = points.iter().map(|&point| {
            let case = Case::new(seed, point, 3);
            step_by_key(case.backward().unwrap().descend(&case.optimizer).unwrap().exact().unwrap())
        });
        let case = Case::new(seed, side, 3);
        let descent = case.backward().unwrap().descend(&case.optimizer).unwrap();
        audit_all(&mut audit, &descent, &exact.collect::<Vec<_>>(), &case.name);
    }
    audit
}

fn training(family: u64, count: u64, (side, points): Sides) -> Audit {
    let mut audit = Audit::default();
    for seed in seeds(family, count) {
        let exact = points.iter().filter_map(|&point| Case::new(seed, point, 2).train_exactly());
        let exact: Vec<Exact> = exact.filter(is_conclusive).collect();
        let case = Case::new(seed, side, 2);
        for method in BOUNDS {
            for_each_scalar!(S => {
                let (mut network, mut optimizer) = (case.network.clone(), case.optimizer.clone());
                let (batches, loss) = (&case.batches, case.loss.1);
                let run = network.bound_steps::<S>(method, batches, loss, &mut optimizer).unwrap();
                // A refused run may have ended before its last step.
                for exact in exact.iter().filter(|_| !run.report().was_refused()) {
                    audit.report(run.report(), exact, &case.name);
                }
            });
        }
    }
    audit
}

#[test]
fn spec_8_2_14_forward_bounds_hold() {
    forward(1, 300, STORED).assert_shares(15_000, 0.75, 0.15);
}

#[test]
fn spec_8_2_14_forward_bounds_hold_within_declared_errors() {
    forward(2, 200, DECLARED).assert_shares(20_000, 0.7, 0.15);
}

#[test]
fn spec_8_2_15_gradient_bounds_hold() {
    gradients(3, 120, STORED).assert_shares(25_000, 0.75, 0.15);
}

#[test]
fn spec_8_2_15_gradient_bounds_hold_within_declared_errors() {
    gradients(4, 80, DECLARED).assert_shares(30_000, 0.7, 0.1);
}

#[test]
fn spec_8_2_17_update_bounds_hold() {
    updates(5, 110, STORED).assert_shares(15_000, 0.75, 0.15);
}

#[test]
fn spec_8_2_17_update_bounds_hold_within_declared_errors() {
    updates(6, 60, DECLARED).assert_shares(20_000, 0.7, 0.1);
}

#[test]
fn spec_8_2_17_bounds_hold_over_several_steps() {
    training(7, 40, STORED).assert_shares(4_000, 0.75, 0.15);
}

#[test]
fn spec_8_2_17_bounds_hold_over_several_steps_within_declared_errors() {
    training(8, 24, DECLARED).assert_shares(5_000, 0.7, 0.05);
}
