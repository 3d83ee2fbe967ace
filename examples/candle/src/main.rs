//! Judges a candle model on the CPU. `docs/rust-kernels.md` explains the program and its output.

use candle_core::{DType, Device, Module};
use candle_nn::VarBuilder;
use candle_nn::ops::layer_norm_slow;
use ulpine::judge::{Candidate, Judgement};
use ulpine::ndarray::{Array2, ArrayD};
use ulpine::prelude::*;
use ulpine::profile::Profile;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

#[derive(Model, Init)]
struct Head {
    norm: LayerNorm<256>,
    out: Linear<256, 10>,
}

#[forward]
impl Head {
    fn forward(&self, x: Tensor![Batch; 256]) -> Tensor![Batch; 10] {
        #[named]
        let normed = self.norm.forward(x);
        self.out.forward(normed)
    }
}

fn run_in_candle(weights: VarBuilder, x: &Array2<f32>, two_passes: bool) -> Result<Candidate> {
    let norm = candle_nn::layer_norm(256, 1e-5, weights.pp("norm"))?;
    let out = candle_nn::linear(256, 10, weights.pp("out"))?;

    let x = candle_core::Tensor::from_iter(x.iter().copied(), &Device::Cpu)?.reshape(x.dim())?;
    let normed = match norm.bias() {
        Some(bias) if two_passes => layer_norm_slow(&x, norm.weight(), bias, 1e-5)?,
        _ => norm.forward(&x)?,
    };
    let prediction = out.forward(&normed)?;
    Ok(Candidate::new()
        .with("named/normed", &to_array(&normed)?)
        .with("output/prediction", &to_array(&prediction)?))
}

fn to_array(tensor: &candle_core::Tensor) -> Result<ArrayD<f32>> {
    Ok(ArrayD::from_shape_vec(tensor.dims(), tensor.flatten_all()?.to_vec1()?)?)
}

fn judge_candle(mean: f32, two_passes: bool) -> Result<Judgement> {
    let (model, mut rng) = (Head::seeded(0), Rng::new(1));
    let x = Array2::from_shape_simple_fn((8, 256), || mean + rng.normal(1.0));

    // Both libraries use PyTorch's names, so one file gives them the same weights.
    let file = tempfile::NamedTempFile::new()?.into_temp_path();
    Checkpoint::new(&file).save(&model)?;
    let weights = candle_core::safetensors::load(&file, &Device::Cpu)?;
    let weights = VarBuilder::from_tensors(weights, DType::F32, &Device::Cpu);

    let candidate = run_in_candle(weights, &x, two_passes)?;
    Ok(model.context(&x)?.judge(&candidate, &Profile::any_order())?)
}

fn main() -> Result<()> {
    println!("Inputs with a mean of 0:\n\n{}\n", judge_candle(0.0, false)?);
    println!("Inputs with a mean of 1,000:\n\n{}\n", judge_candle(1000.0, false)?);
    println!("The same inputs, with `layer_norm_slow`:\n\n{}", judge_candle(1000.0, true)?);
    Ok(())
}

#[test]
fn only_one_pass_over_a_large_mean_fails() -> Result<()> {
    judge_candle(0.0, false)?.assert_passes();
    judge_candle(1000.0, true)?.assert_passes();
    let failed = judge_candle(1000.0, false)?;
    assert_eq!(failed.first_wrong().map(|wrong| &*wrong.operation), Some("layer_norm"));
    Ok(())
}
