//! `ulpine check`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use ulpine::certificate::Certificate;
use ulpine::{Approx, Error, Evaluate, Options};

use crate::arrays::first_bytes;
use crate::claims::Claims;
use crate::failure::{Failure, Result};
use crate::gate::Gate;
use crate::outcome::Outcome;
use crate::progress;
use crate::ranges::placeholder;
use crate::run::load_model;

const EXAMPLES: &str = "\
Examples:
  ulpine check certificate.json model.onnx
  ulpine check certificate.json model.onnx --policy portable --budget 1e-3";

/// Recompute a certificate from its model, and say what differs if anything does
#[derive(Args)]
#[command(after_help = EXAMPLES, override_usage = "ulpine check FILE.json MODEL.onnx [OPTIONS]")]
pub struct Check {
    /// The certificate
    #[arg(value_name = "FILE.json")]
    certificate: PathBuf,
    /// The model
    #[arg(value_name = "MODEL.onnx")]
    model: PathBuf,
    #[command(flatten)]
    claims: Claims,
    #[command(flatten)]
    gate: Gate,
}

impl Check {
    pub fn run(&self) -> Result<Outcome> {
        let certificate = self.load()?;
        let (model, _) = load_model(&self.model)?;
        // A model that does not take the certificate's inputs is not the one that it is about.
        let context = model.context(inputs_of(&certificate)?).map_err(|error| match error {
            Error::Invalid(problems) => Error::Check { differences: vec![problems] },
            other => other,
        })?;
        let program = context.program()?;
        let options = Options { policy: Some(self.gate.policy()), ..Options::default() };
        let checked = progress::during("Checking", || program.check(&certificate, &options))?;

        let (text, notes) = (checked.to_string(), program.notes().into());
        let mut outcome = self.claims.outcome(checked.certificate(), text, notes)?;
        outcome.json["older_rule_set"] = checked.older_rule_set().into();
        Ok(outcome)
    }

    fn load(&self) -> Result<Certificate> {
        let path = &self.certificate;
        first_bytes(path, 0).map_err(|cause| Failure::in_file(path, cause))?;
        Certificate::load(path).map_err(|error| match path.extension() {
            Some(extension) if extension == "onnx" => {
                Failure::from(error).advise("The certificate comes first, and the model second.")
            }
            _ => error.into(),
        })
    }
}

/// The fixed inputs, and the others as `certify` gave them: a range may exceed a 16-bit type.
fn inputs_of(certificate: &Certificate) -> Result<BTreeMap<String, Approx>> {
    let fixed: Vec<&str> = certificate.fixed_inputs().collect();
    let input = |(name, example): (&str, Approx)| {
        let array =
            if fixed.contains(&name) { example } else { placeholder(name, example.shape())? };
        Ok((name.into(), array))
    };
    certificate.inputs().map(input).collect()
}
