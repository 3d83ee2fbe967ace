//! `ulpine certify`.

use std::path::PathBuf;

use clap::Args;
use ulpine::{Evaluate, Options};

use crate::claims::Claims;
use crate::failure::{Failure, Result};
use crate::gate::Gate;
use crate::outcome::Outcome;
use crate::profile::ProfileChoice;
use crate::ranges::Ranges;
use crate::run::load_model;
use crate::{destination, progress};

const EXAMPLES: &str = "\
Examples:
  ulpine certify model.onnx --range x=-1:1 --out certificate.json
  ulpine certify model.onnx --range x=0:1 --axis batch=8 --profile tf32 --out certificate.json
  ulpine certify model.onnx --range x=-3:3 --input mask=mask.npy --budget 1e-3 --out c.json";

/// Bound the outputs and their errors for every input in a box, in a file that others can check
#[derive(Args)]
#[command(
    after_help = EXAMPLES,
    override_usage = "ulpine certify MODEL.onnx --range NAME=LO:HI... --out FILE.json [OPTIONS]"
)]
pub struct Certify {
    /// The model
    #[arg(value_name = "MODEL.onnx")]
    model: PathBuf,
    #[command(flatten)]
    ranges: Ranges,
    #[command(flatten)]
    profile: ProfileChoice,
    /// Cut the box into at most this many cells, for tighter bounds on up to 64 free elements
    #[arg(long, value_name = "N")]
    cells: Option<usize>,
    /// Where to write the certificate
    #[arg(long, value_name = "FILE.json")]
    out: PathBuf,
    #[command(flatten)]
    claims: Claims,
    #[command(flatten)]
    gate: Gate,
}

impl Certify {
    pub fn run(&self) -> Result<Outcome> {
        let (model, mut files) = load_model(&self.model)?;
        let (mut ranges, inputs) = self.ranges.resolve(&model)?;
        if let Some(most) = self.cells {
            ranges = ranges.cells(most);
        }
        let program = model.context(inputs.arrays)?.program()?;
        let profile = self.profile.load(&mut files)?;
        files.extend(inputs.files);
        destination::check_file(&self.out, &files)?;
        self.claims.budgets().expect_use(program.results().map(|(key, _)| key.as_str()))?;

        let options = Options { profile, policy: Some(self.gate.policy()), ..Options::default() };
        let certify = || program.certify(&ranges, &options);
        let certificate =
            progress::during("Certifying", certify).map_err(|error| self.refusal(error))?;
        let text = format!("Wrote {:?}.\n{certificate}", self.out);
        let outcome =
            self.claims.outcome(&certificate, text, [&inputs.notes, program.notes()].concat())?;
        if let Some(folder) = self.out.parent() {
            std::fs::create_dir_all(folder).map_err(|cause| Failure::in_file(folder, cause))?;
        }
        certificate.save(&self.out)?;
        Ok(outcome)
    }

    fn refusal(&self, error: ulpine::Error) -> Failure {
        let failure = Failure::from(error);
        match (failure.is_verdict, self.out.exists()) {
            (true, true) => failure
                .advise(&format!("No certificate was written: {:?} is an earlier one.", self.out)),
            (true, false) => failure.advise("No certificate was written."),
            (false, _) => failure,
        }
    }
}
