//! Normalisations that are computed as x·s + (bias − mean·s), as ONNX Runtime and PyTorch do.

use ndarray::{ArrayD, aview1};
use ulpine::certificate::InputBox;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Evaluate, Result};

use crate::text::{context, listed};

const EPSILON: f32 = 1e-5;
const WEIGHT: f32 = 1e-5;
/// Just above a power of two, where a rounding loses the largest share.
const BIAS: f32 = 1.001;

/// Rows of four values.
fn rows() -> impl Iterator<Item = [f32; 4]> {
    let mut rng = Rng::new(0);
    (0..40).map(move |_| [(); 4].map(|()| rng.normal(1.0)))
}

fn statistics(x: &[f32]) -> [f64; 2] {
    let average = |each: &dyn Fn(f64) -> f64| x.iter().map(|&x| each(x.into())).sum::<f64>() / 4.0;
    let mean = average(&|x| x);
    [mean, average(&|x| (x - mean).powi(2))]
}

/// The largest share of its bound that the folded formula uses.
fn share(
    x: &[f32],
    [mean, variance]: [f64; 2],
    [weight, bias]: [f32; 2],
    bounds: &ArrayD<f64>,
) -> f64 {
    let deviation = (variance + f64::from(EPSILON)).sqrt();
    let scale = (1.0 / deviation) as f32 * weight;
    let of_element = |(&x, bound): (&f32, &f64)| {
        let exact = (f64::from(x) - mean) / deviation * f64::from(weight) + f64::from(bias);
        (f64::from(x * scale + (bias - mean as f32 * scale)) - exact).abs() / bound
    };
    x.iter().zip(bounds).map(of_element).fold(0.0, f64::max)
}

fn bounds(text: &str) -> ArrayD<f64> {
    let ranges = context(text).ranges(&InputBox::new().cells(1), &Profile::any_order());
    ranges.unwrap()["output/y"].errors()
}

/// Half of the bound is for the products, which the bias is charged for like the other terms.
#[track_caller]
fn assert_attained(shares: impl Iterator<Item = f64>, case: &str) {
    let most = shares.fold(0.0, f64::max);
    assert!((0.4..=1.0).contains(&most), "{case}: {most}");
}

#[test]
fn each_operator_may_round_twice_at_the_size_of_its_bias() {
    let nodes = [
        "y = InstanceNormalization x w b",
        "y = GroupNormalization x w b num_groups=1",
        "y = LayerNormalization x w b",
        "y = BatchNormalization x w b w w training_mode=1",
    ];
    for (node, place) in nodes.into_iter().flat_map(|node| [(node, "let"), (node, "in")]) {
        let shares = rows().map(|x| {
            let text = format!(
                "in x f32[1,1,4] {}; {place} w f32[1] {{{WEIGHT}}}; {place} b f32[1] {{{BIAS}}}; {node}",
                listed(&x)
            );
            share(&x, statistics(&x), [WEIGHT, BIAS], &bounds(&text))
        });
        assert_attained(shares, node);
    }
}

#[test]
fn a_batch_norm_may_fold_its_mean_whichever_operands_are_inputs() {
    let x = [100.125, 99.7, 100.3, 99.1];
    for varying in ["w", "b", "m", "v"] {
        let operands = [("w", 1), ("b", 0), ("m", 100), ("v", 3)].map(|(name, value)| {
            format!("{} {name} f32[1] {{{value}}};", if name == varying { "in" } else { "let" })
        });
        let text = format!(
            "in x f32[1,1,4] {}; {} y = BatchNormalization x w b m v",
            listed(&x),
            operands.concat()
        );
        let share = share(&x, [100.0, 3.0], [1.0, 0.0], &bounds(&text));
        assert!((0.02..=1.0).contains(&share), "{varying}: {share}");
    }
}

#[derive(Model)]
struct Layer {
    norm: LayerNorm<4>,
}

#[forward]
impl Layer {
    fn forward(&self, x: Tensor![4]) -> Tensor![4] {
        self.norm.forward(x)
    }
}

#[derive(Model)]
struct Running {
    norm: BatchNorm<1>,
}

#[forward]
impl Running {
    fn forward(&self, x: Tensor![4, 1]) -> Tensor![4, 1] {
        self.norm.forward(x)
    }
}

#[test]
fn the_typed_layers_may_be_folded_too() -> Result<()> {
    let (point, profile) = (InputBox::new().cells(1), Profile::any_order());
    let norm =
        LayerNorm { weight: Param::filled(WEIGHT), bias: Param::filled(BIAS), epsilon: 1e-5 };
    let layer = Layer { norm };
    let shares = rows().map(|x| {
        let ranges = layer.context(&aview1(&x).to_owned()).unwrap().ranges(&point, &profile);
        share(&x, statistics(&x), [WEIGHT, BIAS], &ranges.unwrap().output.errors())
    });
    assert_attained(shares, "LayerNorm");

    let (running_mean, running_var) = (Buffer::filled(100.0), Buffer::filled(3.0));
    let running = Running { norm: BatchNorm { running_mean, running_var, ..BatchNorm::default() } };
    let x = [100.125, 99.7, 100.3, 99.1];
    let column = aview1(&x).into_shape_with_order((4, 1)).unwrap().to_owned();
    let ranges = running.context(&column)?.ranges(&point, &profile)?;
    assert!((0.02..=1.0).contains(&share(&x, [100.0, 3.0], [1.0, 0.0], &ranges.output.errors())));
    Ok(())
}
