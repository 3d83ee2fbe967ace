//! What a run leaves out.

use ndarray::Array2;

use crate::graph::StandIn;
use crate::shape::Batch;
use crate::support::error::Result;
use crate::{Model, Predict, Real, Tensor, forward};

/// A kernel that gives one value, and that must not run if it has none.
#[derive(Debug)]
struct Giving(Option<f32>);

impl StandIn for Giving {
    fn name(&self) -> &'static str {
        "a constant"
    }

    fn compute(&self, _: &[&[f32]], out: &mut [f32]) {
        out.fill(self.0.expect("this is only a part of an exact expression"));
    }
}

#[derive(Model)]
struct Nested {}

#[forward]
impl Nested {
    fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 2] {
        let exact = (x.var + x.var).stand_in(Giving(None), &[x.var]);
        Tensor::new(exact.stand_in(Giving(Some(7.0)), &[x.var]))
    }
}

#[test]
fn only_the_reals_compute_a_stand_ins_exact_expression() -> Result<()> {
    let ones = |rows| Array2::from_elem((rows, 2), 1_f32);
    // The second batch is large enough to be run in parts.
    for rows in [1, 160_000] {
        assert!(Nested {}.predict::<f32>(&ones(rows))?.iter().all(|&y| y == 7.0));
    }
    assert!(Nested {}.predict::<Real>(&ones(1))?.iter().all(|y| *y == Real::from(2)));
    Ok(())
}
