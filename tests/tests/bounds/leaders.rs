//! Whether the largest computed element of a row is certainly the largest exact one.

use ndarray::{arr0, array};
use ulpine::prelude::*;
use ulpine::{Leader, Result};
use ulpine_tests::formula::{Formula, only, vector};

const INFINITY: f64 = f64::INFINITY;

fn leaders(input: Approx) -> Vec<Leader> {
    let bounded = Formula::new(|a, _| a).bound::<f64>(Bound::Tight, &(input, vector(&[0.0])));
    bounded.leaders().into_iter().collect()
}

#[test]
fn each_row_has_a_leader_and_a_tie_is_not_certain() {
    let rows = array![[1.0, 3.0, 2.0], [5.0, -INFINITY, 5.0], [-INFINITY, -INFINITY, -7.0]];
    let found = leaders(Approx::new(&rows));
    let verdicts: Vec<_> = found.iter().map(|top| (top.index, top.is_certain())).collect();
    assert_eq!(verdicts, [(1, true), (0, false), (2, true)]);
    assert!((0.999_999..=1.0).contains(&found[0].margin));
    assert!(!leaders(vector(&[-INFINITY, -INFINITY]))[0].is_certain());
    assert_eq!(leaders(Approx::new(&arr0(2.0))), [Leader { index: 0, margin: INFINITY }]);
}

#[test]
fn any_element_whose_bound_reaches_the_leader_may_beat_it() -> Result<()> {
    let is_certain = |errors: [f64; 3]| -> Result<bool> {
        let mut row = vector(&[4.0, 3.0, 0.0]);
        row.declare_errors(&ndarray::aview1(&errors))?;
        Ok(leaders(row)[0].is_certain())
    };
    assert!(is_certain([0.5, 0.499, 3.499])?);
    assert!(!is_certain([0.5, 0.5, 0.0])?);
    assert!(!is_certain([0.5, 0.0, 3.5])?);
    Ok(())
}

#[test]
fn a_leader_that_rounding_made_is_not_certain() {
    // In f32 the first sum loses its 3, so the computed row is [0, 2] and the exact one [3, 2].
    let input = (vector(&[3.0, 2.0]), vector(&[1073741824.0, 0.0]));
    let top = Formula::new(|a, b| a + b - b).bound::<f32>(Bound::Tight, &input).leaders()[[]];
    assert_eq!(top.index, 1);
    assert!((-1.01..=-1.0).contains(&top.margin));
}

#[test]
fn the_margin_is_rounded_down() {
    // The difference is just under 1, and rounds to 1.
    assert!(leaders(vector(&[1.0, 1e-30]))[0].margin < 1.0);
}

#[test]
fn an_unbounded_element_leaves_its_row_open() {
    let logarithms = Formula::new(|a, _| a.ln()).bound::<f32>(Bound::Tight, &only(&[-1.0, 2.0]));
    assert_eq!(logarithms.leaders()[[]], Leader { index: 1, margin: -INFINITY });
}
