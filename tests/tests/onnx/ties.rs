//! Results that hang on two values being equal, or nearly so.

use ulpine::{Bound, Bounded, Evaluate, Status};

use crate::text::context;

fn output(x: &str, nodes: &str) -> Bounded {
    let bounds = context(&format!("in x f32[1,2] {{{x}}}; {nodes}")).bounds::<f32>(Bound::Tight);
    bounds.unwrap()["output/y"].clone()
}

#[test]
fn the_difference_and_the_quotient_of_equal_values_are_exact() {
    for nodes in [
        "t = Exp x; m = ReduceMax t; d = Sub t m; y = Sign d",
        "t = Exp x; u = Exp x; d = Sub t u; y = Sqrt d",
        "t = Exp x; u = Exp x; q = Div t u; y = Floor q",
    ] {
        let y = output("0.3,1.7", nodes);
        assert_eq!((y.status(), y.error()), (Status::Tight, 0.0), "{nodes}");
    }
}

#[test]
fn only_the_elements_that_tie_are_settled() {
    // In f32 the second elements are equal too, but their exact quotient is just below 1.
    let nodes = "let c f32[2] {0,1e-20}; t = Exp x; u = Add t c; q = Div t u; y = Floor q";
    let y = output("0.3,1.7", nodes);
    assert!(y.bounds()[[0, 1]] >= 1.0);
}

#[test]
fn a_tie_between_undefined_values_stays_unbounded() {
    // The computed difference is 0, and the exact one is below it.
    let undefined = "let c f32[] {1e-20}; t = Exp x; u = Add t c; d = Sub t u; r = Sqrt d";
    let zero = "t = Exp x; u = Exp x; d = Sub t u";
    for nodes in [format!("{undefined}; y = Sub r r"), format!("{zero}; y = Div d d")] {
        assert_eq!(output("0.3,1.7", &nodes).status(), Status::Unbounded, "{nodes}");
    }
}

#[test]
fn a_comparison_that_more_bits_decide_is_tight() {
    // Both sigmoids are 1 in f32, so the first is taken for the larger.
    let wrong = output("100,110", "t = Sigmoid x; y = Hardmax t");
    assert!(wrong.status() == Status::Tight && (1.0..1.01).contains(&wrong.error()));
    let vanished = output("-1e5,-1e7", "t = Sigmoid x; y = Sign t");
    assert!(vanished.status() == Status::Tight && (1.0..1.01).contains(&vanished.error()));
}

#[test]
fn a_term_that_is_absorbed_for_hundreds_of_bits_is_reached() {
    let y = output("300,320", "let one f32[] {1}; t = Sigmoid x; d = Sub one t; y = Sqrt d");
    assert_eq!(y.status(), Status::Tight);
    // The exact value is about e^-150, and the computed one is 0.
    assert!((7.17e-66..7.25e-66).contains(&y.error()), "{}", y.error());
}
