//! Outputs, gradients and updates in f64 against PyTorch's, which shares no derivative with Ulpine.
//!
//! `oracles/pytorch/make_fixtures.py` chooses the cases and computes them.

use std::collections::BTreeSet;

use ndarray::Ix1;
use ulpine::prelude::*;
use ulpine_tests::network::{Example, Instruction, LOSSES, Network, RULES};
use ulpine_tests::operations::OPERATIONS;
use ulpine_tests::stored::{Arrays, read_arrays};

fn fixture() -> Arrays {
    read_arrays(include_bytes!("../../fixtures/pytorch.safetensors"))
}

/// Each is called `operation+operation,loss,rule`.
fn cases(fixture: &Arrays) -> impl Iterator<Item = &str> {
    fixture.keys().filter_map(|key| key.strip_suffix("/inputs"))
}

fn find<T: Copy>(table: &[(&'static str, T)], name: &str) -> (&'static str, T) {
    *table.iter().find(|entry| entry.0 == name).unwrap_or_else(|| panic!("{name} is unknown"))
}

fn train(fixture: &Arrays, case: &str) -> Step<Network> {
    let [program, loss, rule] = case.split(',').collect::<Vec<_>>()[..] else { panic!("{case}") };
    let instruction = |name| Instruction { operation: find(OPERATIONS, name), other: 0 };
    let mut network = Network {
        weight: Param::new(&fixture["weight"]).unwrap(),
        row: Param::new(&fixture["row"]).unwrap(),
        scale: Param::new(&fixture["scale"]).unwrap(),
        layer: Linear {
            weight: Param::new(&fixture["layer.weight"]).unwrap(),
            bias: Param::new(&fixture["layer.bias"]).unwrap(),
        },
        program: program.split('+').map(instruction).collect(),
    };
    let labels =
        fixture["labels"].mapv(|label| label as usize).into_dimensionality::<Ix1>().unwrap();
    let batches: Vec<Example> = (fixture[&format!("{case}/inputs")].outer_iter())
        .map(|x| (Approx::new(&x), (Approx::new(&fixture["target"]), labels.clone())))
        .collect();
    let mut optimizer = Optimizer::new(find(RULES, rule).1).unwrap();
    network
        .bound_steps::<f64>(Bound::Tight, &batches, find(LOSSES, loss).1, &mut optimizer)
        .unwrap()
}

#[test]
fn every_result_agrees_with_pytorch() {
    let fixture = fixture();
    for case in cases(&fixture) {
        let (step, prefix) = (train(&fixture, case), format!("{case}/results/"));
        let theirs: BTreeSet<_> =
            fixture.keys().filter_map(|key| key.strip_prefix(&prefix)).collect();
        assert_eq!(theirs, step.report().tensors().map(|(key, _)| key).collect(), "{case}");
        for (key, ours) in step.report().tensors() {
            let (ours, theirs) = (ours.values(), &fixture[&format!("{prefix}{key}")]);
            assert_eq!(ours.shape(), theirs.shape(), "{case}: {key}");
            let scale = theirs.fold(0.0, |largest, x| x.abs().max(largest));
            let close = (&ours - theirs).iter().all(|gap| gap.abs() <= 1e-12 * scale);
            assert!(close, "{case}: `{key}` is {ours}, and PyTorch's is {theirs}");
        }
    }
}

#[test]
fn the_fixture_covers_every_operation_loss_and_rule() {
    let fixture = fixture();
    let covered: BTreeSet<&str> = cases(&fixture).flat_map(|case| case.split(['+', ','])).collect();
    let all = (OPERATIONS.iter().map(|entry| entry.0))
        .chain(LOSSES.iter().map(|entry| entry.0))
        .chain(RULES.iter().map(|entry| entry.0));
    assert_eq!(covered, all.collect());
}
