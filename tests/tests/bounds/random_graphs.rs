//! Random programs on awkward values, under every scalar and both bounds, against `Real`.

use ulpine::prelude::*;
use ulpine_tests::operations::OPERATIONS;
use ulpine_tests::trial::{DECLARED, STORED, Stage, Suite, bound, seeds};

const SUITE: Suite = Suite {
    operations: &[OPERATIONS],
    scalars: &[bound::<Real>, bound::<FP32>, bound::<IEEE32Exec>, bound::<f32>, bound::<f64>],
};

#[test]
fn spec_8_2_14_forward_bounds_hold() {
    SUITE.audit(Stage::Forward, seeds(1, 300), STORED).assert_shares(15_000, 0.75, 0.15);
}

#[test]
fn spec_8_2_14_forward_bounds_hold_within_declared_errors() {
    SUITE.audit(Stage::Forward, seeds(2, 200), DECLARED).assert_shares(20_000, 0.7, 0.15);
}

#[test]
fn spec_8_2_15_gradient_bounds_hold() {
    SUITE.audit(Stage::Backward, seeds(3, 120), STORED).assert_shares(25_000, 0.75, 0.15);
}

#[test]
fn spec_8_2_15_gradient_bounds_hold_within_declared_errors() {
    SUITE.audit(Stage::Backward, seeds(4, 80), DECLARED).assert_shares(30_000, 0.7, 0.1);
}

#[test]
fn spec_8_2_17_update_bounds_hold() {
    SUITE.audit(Stage::Update, seeds(5, 110), STORED).assert_shares(15_000, 0.75, 0.15);
}

#[test]
fn spec_8_2_17_update_bounds_hold_within_declared_errors() {
    SUITE.audit(Stage::Update, seeds(6, 60), DECLARED).assert_shares(20_000, 0.7, 0.1);
}

#[test]
fn spec_8_2_17_bounds_hold_over_several_steps() {
    SUITE.audit(Stage::Training, seeds(7, 40), STORED).assert_shares(4_000, 0.75, 0.15);
}

#[test]
fn spec_8_2_17_bounds_hold_over_several_steps_within_declared_errors() {
    SUITE.audit(Stage::Training, seeds(8, 24), DECLARED).assert_shares(5_000, 0.7, 0.05);
}
