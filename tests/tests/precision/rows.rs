//! Large tensors take other paths through the cache, and must get the same bits.

use ulpine::ndarray::{Array2, Axis};
use ulpine::prelude::*;
use ulpine::{Forward, Result};
use ulpine_examples::cnn::Cnn;
use ulpine_examples::fashion_mnist;

use crate::ties::NormalisedCnn;

/// A plain step runs a few rows at a time, and a running bound runs the batch whole.
fn assert_parts_equal_whole<M>(threads: usize) -> Result<()>
where
    M: Forward<Input = Tensor![Batch; 784], Output = Tensor![Batch; 10]> + Init,
{
    let (training, _) = fashion_mnist::load();
    let batches: Vec<_> = fashion_mnist::batches(&training, 36, 0).take(1).collect();
    let fresh = || Optimizer::new(Sgd { rate: 1.0, ..Sgd::default() });
    let (mut by_parts, mut whole) = (M::seeded(0), M::seeded(0));
    let loss = by_parts.step::<f32>(&batches[0], cross_entropy, &mut fresh()?)?.loss;
    let step = whole.bound_steps::<f32>(Bound::Running, &batches, cross_entropy, &mut fresh()?)?;
    assert_eq!(Some(&loss), step.loss.values().first());
    for ((name, a), (_, b)) in by_parts.params().iter().zip(&whole.params()) {
        assert!(a.values::<f32>() == b.values::<f32>(), "{name} differs with {threads} threads");
    }
    Ok(())
}

#[test]
fn running_a_batch_in_parts_changes_no_bit() -> Result<()> {
    for threads in [1, 2] {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| assert_parts_equal_whole::<Cnn>(threads))?;
        pool.install(|| assert_parts_equal_whole::<NormalisedCnn>(threads))?;
    }
    Ok(())
}

#[derive(Model)]
struct Sums;

#[forward]
impl Sums {
    fn forward(&self, x: Tensor![Batch, Seq]) -> (Tensor![Seq], Tensor![Batch]) {
        (x.sum_along::<0>(), x.sum_along::<1>())
    }
}

fn documented_tree(mut terms: Vec<f32>) -> f32 {
    while terms.len() > 1 {
        let folded = terms.split_off(terms.len().div_ceil(2));
        terms.iter_mut().zip(folded).for_each(|(sum, term)| *sum += term);
    }
    terms[0]
}

#[test]
fn long_sums_follow_the_documented_tree() -> Result<()> {
    let mut rng = Rng::new(0);
    for shape in
        [(1, 70_001), (3, 4_097), (70, 33), (129, 1_031), (5_003, 3), (2, 5_000), (37, 700)]
    {
        let x = Array2::from_shape_simple_fn(shape, || rng.uniform(1.0));
        let (columns, rows) = Sums.predict::<f32>(&x)?;
        assert!(
            columns == x.map_axis(Axis(0), |terms| documented_tree(terms.to_vec())),
            "{shape:?}"
        );
        assert!(rows == x.map_axis(Axis(1), |terms| documented_tree(terms.to_vec())), "{shape:?}");
    }
    Ok(())
}
