//! Certifies every 2-3-1 network in a box, checks the file, and replays one input against it.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use ulpine::Result;
use ulpine::certificate::{Certificate, ErrorTrace, InputBox};
use ulpine::ndarray::{Array2, array};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_examples::show;

#[derive(Model, Init)]
#[range_budget(case = example, over(x = -1.0..=1.0), output = 1e-6)]
struct Net {
    hidden: Linear<2, 3>,
    out: Linear<3, 1>,
}

#[forward]
impl Net {
    fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 1] {
        self.out.forward(self.hidden.forward(x).relu())
    }
}

fn example() -> (Net, Array2<f32>) {
    let mut net = Net::seeded(0);
    (net.hidden.bias, net.out.bias) = (Param::filled(0.1), Param::filled(-0.2));
    (net, array![[0.3, -0.7]])
}

/// Certifies a 2-3-1 ReLU network for all inputs and weights in [-1, 1] and biases in
/// [-0.25, 0.25], checks the certificate, and traces the error of one input.
#[derive(Parser)]
struct Options {
    /// Write the certificate to this file
    #[arg(long, value_name = "FILE.json")]
    out: Option<PathBuf>,
    /// The kind of backend
    #[arg(long, default_value = "any-order")]
    profile: String,
}

fn run(options: Options) -> Result<bool> {
    options.out.iter().try_for_each(ulpine::check_writable)?;
    let (net, x) = example();
    let context = net.context(&x)?;
    let inputs = InputBox::new()
        .range("x", -1.0..=1.0)
        .range("param/*.weight", -1.0..=1.0)
        .range("param/*.bias", -0.25..=0.25);
    let certificate = context.certify(&inputs, &Profile::named(&options.profile)?)?;
    if let Some(path) = options.out {
        let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        made.map_err(|cause| ulpine::Error::File { path: path.clone(), source: cause.into() })?;
        certificate.save(path)?;
    }

    // The reader has only the model and the file's text.
    let checked = context.check(&Certificate::from_json(certificate.to_json())?)?;
    show(format!("{checked}\n"))?;
    show(ErrorTrace::new(&context.replay(&checked)?, &context.enclose(&checked)?)?)?;
    Ok(true)
}

fn main() -> ExitCode {
    ulpine_examples::exit(run(Options::parse()))
}

#[test]
fn the_certificate_passes_and_the_replay_stays_inside() -> Result<()> {
    assert!(run(Options { out: None, profile: "any-order".into() })?);
    Ok(())
}
