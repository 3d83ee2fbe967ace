//! Plants a numerical fault in a small network, and lets the findings and the blame point at it.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ulpine::Result;
use ulpine::prelude::*;
use ulpine_examples::{fashion_mnist, show, train};

/// Bounds a training step of a network whose normalisation takes the variance in one pass, and
/// prints what went wrong and where.
#[derive(Parser)]
struct Options {
    /// Write report.html, report.json and tensors.safetensors into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

/// The variance as the mean square less the squared mean, which cancels if the mean is large.
#[derive(Model, Init)]
struct OnePassNorm;

#[forward]
impl OnePassNorm {
    fn forward(&self, x: Tensor![Batch; 32]) -> Tensor![Batch; 32] {
        let mean = |x: Tensor![Batch; 32]| x.mean_along::<1>().reshape::<Tensor![Batch; 1]>();
        let variance = mean(x.square()) - mean(x).square();
        (x - mean(x)) / (variance + 1e-5).sqrt()
    }
}

#[derive(Model, Init)]
struct Net {
    input: Linear<784, 32>,
    hidden: Linear<32, 32>,
    norm: OnePassNorm,
    out: Linear<32, 10>,
}

#[forward]
impl Net {
    fn forward(&self, images: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        let x = self.hidden.forward(self.input.forward(images).gelu());
        self.out.forward(self.norm.forward(x))
    }
}

fn faulty_step() -> Result<Step<Net>> {
    let (mut model, (training, _)) = (Net::seeded(0), fashion_mnist::load());
    model.hidden.bias = Param::filled(100.0);
    let batches = fashion_mnist::batches(&training, 16, 0);
    let (mut optimizer, batch) = train(&mut model, batches, cross_entropy, 20)?;
    model.bound_step::<f32>(&batch, cross_entropy, &mut optimizer)
}

fn run(options: Options) -> Result<bool> {
    ulpine_examples::check_folder(options.out.as_deref())?;
    let step = faulty_step()?;
    let is_bounded = ulpine_examples::publish(step.report(), options.out)?;
    let (findings, blame) = (step.report().findings()?, step.report().blame("output/prediction")?);
    show(format!("\n{findings}\n\n{blame}"))?;
    Ok(is_bounded)
}

fn main() -> ExitCode {
    ulpine_examples::exit(run(Options::parse()))
}

#[test]
fn the_only_alarm_is_in_the_planted_layer() -> Result<()> {
    let findings = faulty_step()?.report().findings()?;
    let places = findings.alarming().iter().filter_map(|finding| finding.place.as_ref());
    assert_eq!(Vec::from_iter(places.map(|place| &*place.layer)), ["norm"], "{findings}");
    Ok(())
}
