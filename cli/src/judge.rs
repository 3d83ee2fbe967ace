//! `ulpine judge`.

use std::path::{Path, PathBuf};

use clap::Args;
use ulpine::Evaluate;

use crate::budget::{self, Budgets};
use crate::candidate::Fitted;
use crate::failure::Result;
use crate::outcome::{Outcome, paragraphs};
use crate::profile::ProfileChoice;
use crate::progress;
use crate::run::Run;

const EXAMPLES: &str = r#"The candidate's keys:
  output/NAME      each output of the model
  grad/NAME        with --grad, each float initializer
  grad/input/NAME  with --grad, any float input
  named/NAME       any value inside the graph, to find the first one that is wrong

From ONNX Runtime:
  names = [f"output/{output.name}" for output in session.get_outputs()]
  safetensors.numpy.save_file(dict(zip(names, session.run(None, inputs))), "results.safetensors")

Examples:
  ulpine judge model.onnx --input x=x.npy --candidate results.safetensors
  ulpine judge model.onnx --input batch.npz --candidate gpu.npz --profile tf32 --out run
  ulpine judge model.onnx --input x=x.npy --grad --partial --candidate torch.safetensors"#;

/// Measure the true errors of another runtime's results, and say whether they are honest
#[derive(Args)]
#[command(
    after_help = EXAMPLES,
    override_usage = "ulpine judge MODEL.onnx --input NAME=FILE... --candidate FILE [OPTIONS]"
)]
pub struct Judge {
    #[command(flatten)]
    run: Run,
    /// The results to judge: safetensors or .npz, or .npy for a model's only output
    #[arg(long, value_name = "FILE")]
    candidate: PathBuf,
    /// Judge the gradients that the model and the candidate both have, and list the rest
    #[arg(long, requires = "grad")]
    partial: bool,
    #[command(flatten)]
    profile: ProfileChoice,
    #[command(flatten)]
    budgets: Budgets,
}

impl Judge {
    pub fn run(&self) -> Result<Outcome> {
        let (mut context, mut files) = self.run.prepare(&[])?;
        let profile = self.profile.load(context.narrowest_format(), &mut files)?;
        let Fitted { candidate, notes, wrong_integers } =
            Fitted::read(&self.candidate, &context, self.run.grad, self.partial)?;
        notes.iter().for_each(|note| context.add_note(note));
        files.push(self.candidate.clone());
        self.run.check_out(&files)?;
        let is_judged = |key: &&str| {
            ["output/", "grad/", "named/"].iter().any(|group| key.starts_with(group))
                && !key.ends_with(".bound")
        };
        self.budgets.expect_use(&Vec::from_iter(candidate.keys().filter(is_judged)))?;

        let judgement = progress::during("Judging", || context.judge(&candidate, &profile))?;
        let copy = judgement.clone();
        let page = self
            .run
            .save(|folder| judgement.save(folder), move |path: &Path| copy.save_html(path))?;

        let mut report = judgement.report().clone();
        // What was measured may be less than the candidate has, and no budget may pass on nothing.
        self.budgets.expect_use(&Vec::from_iter(report.tensors().map(|(key, _)| key)))?;
        if let Some(note) = self.run.vanishing_gradients(&report) {
            report.add_note(&note);
        }
        let budgets = self.budgets.on_report(&report);
        let passes = judgement.passes() && !wrong_integers && budget::all_hold(&budgets);
        let mut json = report.to_json();
        json["judgement"] = judgement.to_json();
        json["budgets"] = budget::to_json(&budgets);
        let text = [judgement.to_string(), report.notes().join("\n"), budget::to_text(&budgets)];
        Ok(Outcome { passes, text: paragraphs(text), json, page })
    }
}
