//! Dropout's values and masks.

use ndarray::{Array2, ArrayD, Zip};
use ulpine::Result;
use ulpine::prelude::*;
use ulpine_tests::assert_mentions;

use crate::net::{assert_close, batch};

#[derive(Model)]
struct Twice(Dropout);

#[forward]
impl Twice {
    fn forward(&self, x: Tensor![Batch; 3]) -> (Tensor![Batch; 3], Tensor![Batch; 3]) {
        (self.0.forward(x), self.0.forward(x))
    }
}

/// Where each of the two calls keeps an element of 1000 rows.
fn masks(probability: f64, seed: u64, updates: u64) -> [ArrayD<bool>; 2] {
    let model = Twice(Dropout { probability, seed });
    let context = model.training_context(&Array2::<f32>::ones((1000, 3)), updates).unwrap();
    <[_; 2]>::from(context.runtime::<f32>().unwrap().output).map(|y| y.mapv(|y| y != 0.0))
}

fn share(mask: &ArrayD<bool>) -> f64 {
    mask.iter().filter(|&&set| set).count() as f64 / mask.len() as f64
}

#[test]
fn kept_elements_agree_with_pytorch_and_the_others_are_zero() -> Result<()> {
    let model = Twice(Dropout::new(0.3));
    let (mut output, mut grad) = (ArrayD::zeros(vec![4, 3]), ArrayD::zeros(vec![4, 3]));
    let mut dropped = 0;
    for updates in 0..12 {
        let context = model.training_context(&batch(0).0, updates)?;
        let mut seeds = context.seeds();
        seeds.output.0 = Some(batch(1).0);
        let results = context.backward(&seeds)?.runtime::<f64>()?;
        let (y, g) = (&results.output.0, results.grad.input.x.as_ref().unwrap());
        Zip::from(&mut output).and(&mut grad).and(y).and(g).for_each(|output, grad, &y, &g| {
            if y == 0.0 {
                assert_eq!(g, 0.0);
                dropped += 1;
            } else {
                (*output, *grad) = (y, g);
            }
        });
    }
    assert!(dropped > 20);
    assert_close(&output, "dropout/output");
    assert_close(&grad, "dropout/grad");
    Ok(())
}

#[test]
fn masks_repeat_and_are_independent_across_seeds_steps_and_calls() {
    let [first, second] = masks(0.3, 1, 5);
    assert_eq!(masks(0.3, 1, 5), [first.clone(), second.clone()]);
    // Each limit is four standard deviations.
    assert!((share(&first) - 0.7).abs() < 0.034);
    for other in [&second, &masks(0.3, 2, 5)[0], &masks(0.3, 1, 6)[0], &masks(0.3, 5, 1)[0]] {
        assert!((share(&(&first & other)) - 0.49).abs() < 0.037);
    }
}

#[test]
fn masks_are_the_same_in_every_version() {
    let kept = masks(0.5, 1, 2)[0].iter().take(32).fold(0, |bits, &x| bits << 1 | u32::from(x));
    assert_eq!(kept, 3_132_877_000, "checkpoints in use would resume with other masks");
}

#[test]
fn the_extreme_probabilities_keep_all_or_nothing() {
    assert_eq!([0.0, 1.0].map(|probability| share(&masks(probability, 0, 0)[0])), [1.0, 0.0]);
}

#[test]
fn evaluation_drops_nothing() -> Result<()> {
    let x = batch(0).0;
    assert_eq!(Twice(Dropout::new(0.9)).predict::<f64>(&x)?.0.into_dyn(), x.values::<f64>());
    Ok(())
}

#[test]
fn a_probability_out_of_range_is_an_error() {
    for probability in [-0.1, 1.5, f64::NAN] {
        let error = Twice(Dropout::new(probability)).predict::<f32>(&batch(0).0).unwrap_err();
        assert_mentions(error, &["from 0 to 1", "dropout", file!()]);
    }
}
