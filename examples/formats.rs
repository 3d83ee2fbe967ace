//! Prints one model's rounding errors side by side, in the formats that models are deployed in.

use std::process::ExitCode;

use comfy_table::{Table, presets};
use ulpine::float::{Calibration, Quantizer};
use ulpine::formats::{Accumulated, BF16, E4M3, E5M2, F16, Mixed, Products, Saturating, TF32};
use ulpine::ndarray::ArrayView;
use ulpine::prelude::*;
use ulpine::{Bounded, Error, Result, Scalar, round_up};
use ulpine_examples::fashion_mnist::{self, Labelled};
use ulpine_examples::{show, train};

#[derive(Model, Init, Clone)]
struct Mlp {
    hidden: Linear<784, 64>,
    out: Linear<64, 10>,
}

#[forward]
impl Mlp {
    fn forward(&self, images: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        #[named]
        let features = self.hidden.forward(images).relu();
        self.out.forward(features)
    }
}

#[derive(Model)]
struct Int8Mlp {
    hidden: Int8Linear<784, 64>,
    out: Int8Linear<64, 10>,
}

#[forward]
impl Int8Mlp {
    fn forward(&self, images: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        self.out.forward(self.hidden.forward(images).relu())
    }
}

/// A model part-way through training, and its next batch.
struct Start {
    model: Mlp,
    optimizer: Optimizer<AdamW>,
    batch: Labelled,
}

impl Start {
    fn row<S: Scalar>(&self, name: &str) -> Result<Vec<String>> {
        let (mut model, mut optimizer) = (self.model.clone(), self.optimizer.clone());
        let step = model.bound_step::<S>(&self.batch, cross_entropy, &mut optimizer)?;
        let grad = step.grad.iter().map(|(_, grad)| grad.relative_error());
        let update = step.updated.iter().filter_map(|(_, new)| new.error_relative_to_step());
        let status = step.report().tensors().map(|(_, tensor)| tensor.status()).max();
        Ok(vec![
            name.into(),
            round_up(step.output.relative_error()),
            round_up(grad.fold(0.0, f64::max)),
            round_up(update.fold(0.0, f64::max)),
            status.map(|status| status.to_string()).unwrap_or_default(),
        ])
    }

    /// Calibrates each layer's input on `images`, and bounds the output on the next batch.
    fn int8(&self, images: &ulpine::ndarray::Array2<f32>) -> Result<Bounded> {
        let calibrate = |values: ArrayView<f32, _>| {
            Quantizer::calibrate(values, 0..=255, Calibration::Affine)
                .map_err(|error| Error::Invalid(error.to_string()))
        };
        let seen = self.model.context(images)?.runtime::<f32>()?;
        let model = Int8Mlp {
            hidden: Int8Linear::new(&self.model.hidden, calibrate(seen.input.images.view())?)?,
            out: Int8Linear::new(&self.model.out, calibrate(seen.named.features.view())?)?,
        };
        Ok(Bounded::clone(&*model.bound_output::<f32>(&self.batch.0)?))
    }
}

fn table() -> Result<Table> {
    let (training, _) = fashion_mnist::load();
    let (mut model, batches) = (Mlp::seeded(0), fashion_mnist::batches(&training, 32, 0));
    let (optimizer, batch) = train(&mut model, batches, cross_entropy, 500)?;
    let start = Start { model, optimizer, batch };
    let int8 = start.int8(&training.0)?;
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header(["format", "output", "gradients", "update", "status"]).add_rows([
        start.row::<f32>("f32")?,
        start.row::<Products<TF32>>("TF32 products")?,
        start.row::<Mixed<F16>>("f16, mixed")?,
        start.row::<Mixed<BF16>>("bf16, mixed")?,
        start.row::<Accumulated<BF16>>("bf16, no master weights")?,
        start.row::<BF16>("bf16, no f32 at all")?,
        start.row::<Mixed<Saturating<E4M3>>>("FP8 E4M3, mixed")?,
        start.row::<Mixed<E5M2>>("FP8 E5M2, mixed")?,
        ["int8", &round_up(int8.relative_error()), "", "", &int8.status().to_string()]
            .map(String::from)
            .into(),
    ]);
    Ok(table)
}

fn run() -> Result<bool> {
    show("Bounds on the error of step 501 of AdamW on a 784-64-10 network, relative to each")?;
    show("tensor's largest value, or for the update to the largest change.\n")?;
    show(table()?)?;
    Ok(true)
}

fn main() -> ExitCode {
    ulpine_examples::exit(run())
}

#[test]
fn every_format_is_bounded_tightly() -> Result<()> {
    let table = table()?;
    let statuses: Vec<String> =
        table.column_cells_iter(4).flatten().map(comfy_table::Cell::content).collect();
    assert_eq!(statuses, ["tight"; 9], "{table}");
    Ok(())
}
