//! `ulpine judge`.

use std::path::{Path, PathBuf};

use clap::Args;
use ulpine::{Options, Role};

use crate::budget::Budgets;
use crate::budget_results::BudgetResults;
use crate::candidate::Fitted;
use crate::failure::Result;
use crate::outcome::{Outcome, paragraphs};
use crate::profile::ProfileChoice;
use crate::progress;
use crate::run::{Prepared, Run};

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

/// Measure the true errors of another runtime's results, and say whether they are rounding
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
    /// Let the candidate lack some gradients, as of frozen weights and buffers, and list them
    #[arg(long, requires = "grad")]
    partial: bool,
    #[command(flatten)]
    profile: ProfileChoice,
    /// Also fail a value that the profile does not allow, even if its error has the usual size
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    budgets: Budgets,
}

impl Judge {
    pub fn run(&self) -> Result<Outcome> {
        let Prepared { mut program, mut files, rewritten } = self.run.prepare(&[])?;
        let Fitted { candidate, notes } = Fitted::read(
            &self.candidate,
            (&program, &rewritten),
            self.run.gradients.grad,
            self.partial,
        )?;
        let profile = self.profile.load(&mut files)?;
        notes.iter().for_each(|note| program.add_note(note));
        files.push(self.candidate.clone());
        self.run.folder.check(&files)?;
        let is_judged = |key: &&str| {
            matches!(Role::parse(key).0, Role::Output | Role::Named | Role::Grad(_))
                && !candidate.is_companion(key)
        };
        self.budgets.expect_use(candidate.keys().filter(is_judged))?;

        let options = Options { profile, strict: self.strict, ..Options::default() };
        let judgement = progress::during("Judging", || program.judge(&candidate, &options))?;
        // What was measured may be less than the candidate has, and no budget may pass on nothing.
        self.budgets.expect_use(judgement.report().tensors().map(|(key, _)| key))?;
        let (report, copy) = (judgement.report(), judgement.clone());
        let save_page = move |path: &Path| copy.save_html(path);
        let page = self.run.folder.save(|folder| judgement.save(folder), save_page)?;

        let budgets = BudgetResults::on_report(&self.budgets, report);
        let passes = judgement.passes() && budgets.all_hold();
        let mut json = report.to_json();
        json["judgement"] = judgement.to_json();
        json["budgets"] = budgets.to_json();
        let text = [judgement.to_string(), report.notes().join("\n"), budgets.to_text()];
        Ok(Outcome { passes, text: paragraphs(text), json, page })
    }
}
