//! Random programs over random boxes, run as each profile allows.

use std::collections::BTreeMap;

use ndarray::{ArrayD, Zip};
use ulpine::certificate::InputBox;
use ulpine::prelude::*;
use ulpine::profile::{Direction, Format, MultiplyAdd, Order, Profile, Underflow};
use ulpine::{Descent, Result};
use ulpine_tests::audit::step_by_key;
use ulpine_tests::draw::{Draw, Side};
use ulpine_tests::network::{LOSSES, Network, random_example, random_optimizer};
use ulpine_tests::operations::{OPERATIONS, Operation};
use ulpine_tests::trial::seeds;

use crate::used;

const COMPOSITES: &[Operation] = &[
    ("sigmoid", |_, a, _| a.sigmoid()),
    ("silu", |_, a, _| a.silu()),
    ("softplus", |_, a, _| a.softplus()),
    ("gelu", |_, a, _| a.gelu()),
    ("gelu_tanh", |_, a, _| a.gelu_tanh()),
    ("leaky_relu", |_, a, _| a.leaky_relu(0.1)),
    ("clamp", |_, a, _| a.clamp(-0.3, 0.7)),
    ("softmax", |_, a, b| a.softmax() * b),
    ("log_softmax", |_, a, b| a.log_softmax() * b),
    ("layer_norm", |_, a, b| a.standardize(1e-5) * b),
    ("huber", |_, a, b| a + huber(a, b, 0.3)),
    ("binary_cross_entropy", |_, a, b| a + binary_cross_entropy_with_logits(a, b)),
    ("max_along", |_, a, b| b * a.max_along::<1>().reshape::<Tensor![Batch; 1]>()),
    ("scaled_linear", |net, a, b| (net.layer.forward(a) - 0.3) * net.row.tensor() / 3.0 + b),
    ("cast", |_, a, _| a.cast(ulpine::float::BinaryFormat::F16)),
];

fn profiles() -> Vec<Profile> {
    let ordered = |order, multiply_add| Profile { order, multiply_add, ..Profile::ulpine() };
    let mut all = Profile::shipped();
    all.extend([
        ordered(Order::LeftToRight, MultiplyAdd::Separate),
        ordered(Order::Any, MultiplyAdd::Fused),
        Profile { underflow: Underflow::Flush, ..ordered(Order::LeftToRight, MultiplyAdd::Either) },
        Profile { accumulation: Direction::TowardZero, ..Profile::ulpine() },
        Profile { accumulator: Format::F16, master: Format::F16, ..Profile::f16() },
    ]);
    all
}

/// Returns the number of elements that were checked, and of those results that came near a bound.
fn trial(seed: u64) -> Result<(usize, usize)> {
    let mut draw = Draw::new(seed, Side::Stored);
    let network = Network::random(&mut draw, &[OPERATIONS, COMPOSITES].concat(), 3);
    let (rows, loss) = (1 + draw.below(3), draw.pick(LOSSES));
    let (centre, targets) = random_example(&mut draw, rows);
    let optimizer = random_optimizer(&mut draw, &network);
    let profile = profiles().swap_remove(draw.below(profiles().len()));
    let step = |x: &ArrayD<f32>| -> Result<Descent<Network>> {
        network.context(x)?.loss(loss.1, &targets)?.descend(&optimizer)
    };

    let centre = centre.values::<f32>().mapv(|x| if x.is_finite() { x } else { 1.0 });
    let width = draw.pick(&[0.0, 0.0, 1e-6, 1e-3, 0.1, 3.0]);
    let [low, high] = [-width, width].map(|shift| centre.mapv(|x| x + shift));
    let inputs = InputBox::new().each("x", &low, &high).cells(1);
    let Ok(ranges) = step(&centre)?.ranges(&inputs, &profile) else { return Ok((0, 0)) };
    let ranges: BTreeMap<_, _> = ranges.results().collect();

    let case = format!("seed {seed}, {:?}, {}, {}", draw.regime, network.listing(), profile.name);
    let (mut elements, mut near) = (0, 0);
    for _ in 0..2 {
        let point =
            Zip::from(&low).and(&centre).and(&high).map_collect(|&a, &b, &c| draw.pick(&[a, b, c]));
        let step = step(&point)?;
        let exact = step_by_key(step.exact()?);
        for _ in 0..4 {
            for (key, computed) in step_by_key(step.simulate(&profile, draw.below(1 << 16) as u64)?)
            {
                // `Real` gives up on the softmax of huge irrational logits.
                if !exact[&key].iter().any(Real::is_undefined) {
                    let computed = Vec::from_iter(computed);
                    let share =
                        used(ranges[&*key], &computed, &exact[&key], &format!("{case}: {key}"));
                    (elements, near) = (elements + computed.len(), near + usize::from(share > 0.5));
                }
            }
        }
    }
    Ok((elements, near))
}

#[test]
fn no_execution_of_a_training_step_leaves_its_ranges() -> Result<()> {
    let (mut elements, mut near) = (0, 0);
    for seed in seeds(60, 500) {
        let found = trial(seed)?;
        (elements, near) = (elements + found.0, near + found.1);
    }
    println!("{elements} elements, {near} results near a bound");
    assert!(elements > 40_000 && near > 500, "{elements} elements, {near} results near a bound");
    Ok(())
}
