//! Tight bounds at any depth: automatic precision, ties, training runs and limits.

mod depth;
mod estimates;
mod limits;
mod rows;
mod runs;
mod ties;

use ulpine::ndarray::{Array1, Array2, ArrayD};
use ulpine::prelude::*;
use ulpine::{Bounded, Report, Status};

/// ReLU layers of one width, with weights that keep the size of the activations.
#[derive(Model, Clone)]
struct Deep<const WIDTH: usize> {
    layers: Vec<Linear<WIDTH, WIDTH>>,
}

#[forward]
impl<const WIDTH: usize> Deep<WIDTH> {
    fn forward(&self, x: Tensor![Batch; WIDTH]) -> Tensor![Batch; WIDTH] {
        self.layers.iter().fold(x, |x, layer| layer.forward(x.relu()))
    }
}

impl<const WIDTH: usize> Deep<WIDTH> {
    fn new(depth: usize) -> Self {
        let mut rng = Rng::new(1);
        let limit = (6.0 / WIDTH as f64).sqrt();
        let layer = |_| Linear {
            weight: Param::uniform(limit, &mut rng),
            bias: Param::uniform(0.1, &mut rng),
        };
        Self { layers: (0..depth).map(layer).collect() }
    }

    fn batch(rows: usize, seed: u64) -> (Array2<f32>, Array1<usize>) {
        let mut rng = Rng::new(seed);
        let labels = (0..rows).map(|row| (row + seed as usize) % WIDTH).collect();
        (Array2::from_shape_simple_fn((rows, WIDTH), || rng.uniform(1.0)), labels)
    }
}

#[track_caller]
fn assert_all_tight(report: &Report) {
    assert!(report.tensors().all(|(_, tensor)| tensor.status() == Status::Tight), "{report}");
    assert_eq!(report.looseness(), None);
}

/// Checks every element's bound against `exact`, and the lower bound against the largest error.
#[track_caller]
fn assert_brackets(bounded: &Bounded, exact: &ArrayD<Real>) {
    let mut reached = bounded.error_lower() == 0.0;
    for ((&value, &bound), exact) in bounded.values().iter().zip(&bounded.bounds()).zip(exact) {
        let error = (Real::from_f64(value) - exact).abs();
        let exceeds =
            |limit: f64| error.compare(&Real::from_f64(limit)).is_some_and(|order| order.is_gt());
        assert!(error.is_finite() && !exceeds(bound), "error {error} is over its bound {bound:e}");
        reached |= !error
            .compare(&Real::from_f64(bounded.error_lower()))
            .is_some_and(|order| order.is_lt());
    }
    assert!(reached, "no error reaches the lower bound");
}
