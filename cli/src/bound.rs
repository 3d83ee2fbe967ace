//! `ulpine bound`.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use ulpine::profile::Format;
use ulpine::{Arithmetic, Options, Program, Report, Status};

use crate::budget::Budgets;
use crate::budget_results::BudgetResults;
use crate::failure::{Failure, Result};
use crate::outcome::{Outcome, paragraphs};
use crate::run::{Prepared, Run};
use crate::values::{error_size, named, size};
use crate::{profile, progress};

const EXAMPLES: &str = "\
Examples:
  ulpine bound model.onnx --input x=x.npy
  ulpine bound model.onnx --input batch.npz --grad --cotangent c.npy --out run
  ulpine bound model.onnx --input x=x.npy --scalar bf16 --relative-budget output=0.01
  ulpine bound model.onnx --input x=x.npy --grad --budget grad=1e-5 --exempt 'grad/*.key.bias'";

/// Run a model, and bound each element's distance from exact arithmetic
#[derive(Args)]
#[command(after_help = EXAMPLES, override_usage = "ulpine bound MODEL.onnx --input NAME=FILE... [OPTIONS]")]
pub struct Bound {
    #[command(flatten)]
    run: Run,
    /// The most memory for the page's blame and error by layer, which run the model again. A part
    /// that needs more is left out. The findings have all of --memory
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "1GiB")]
    html_memory: u64,
    /// The arithmetic to run in [default: the model's own]
    #[arg(long, value_name = "S", value_parser = arithmetic(), ignore_case = true)]
    scalar: Option<Arithmetic>,
    /// The kind of bound [default: tight]
    #[arg(long, value_name = "B", value_enum)]
    bound: Option<Method>,
    /// Give running bounds that hold on every backend of this profile too: a name such as
    /// any-order, or a JSON file
    #[arg(long, value_name = "P")]
    profile: Option<PathBuf>,
    /// Declare that each element of an input is only within ERROR of its exact value
    #[arg(long, value_name = "NAME=ERROR", value_parser = declared)]
    input_error: Vec<(String, f64)>,
    #[command(flatten)]
    budgets: Budgets,
    #[arg(from_global)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Method {
    /// Within 1% of the true error, at whatever precision that takes
    Tight,
    /// The worst case, node by node, in one pass. It grows fast with depth
    Running,
    /// No bound: the distance from a plain pass in f64, which is quick. Budgets refuse it
    Estimate,
    /// A slow second opinion on a tight bound, from the proved rules alone
    Audit,
}

fn arithmetic() -> impl TypedValueParser<Value = Arithmetic> {
    let names = Arithmetic::NAMED.map(|(name, _, about)| PossibleValue::new(name).help(about));
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Arithmetic>())
}

/// The warning that a 16-bit `scalar` on a wider model is not PyTorch's conversion of it.
fn not_converted(scalar: Arithmetic, program: &Program) -> Option<String> {
    let (name, ..) = Arithmetic::NAMED.into_iter().find(|own| own.1 == scalar)?;
    let method = match name.trim_start_matches("pure-") {
        "f16" => "half",
        "bf16" => "bfloat16",
        _ => return None,
    };
    matches!(program.narrowest_format(), Format::F32 | Format::F64).then(|| {
        format!(
            "`--scalar {name}` is not `model.{method}()`: it rounds every tensor, even those that \
             the model casts to float32, because a float32 export has lost those casts. To bound \
             the converted model, export that."
        )
    })
}

fn declared(text: &str) -> Result<(String, f64), String> {
    let (name, error) = named(text, "NAME=ERROR, as in x=0.01")?;
    Ok((name, error_size(error)?))
}

impl Bound {
    pub fn run(&self) -> Result<Outcome> {
        if self.profile.is_some() && self.bound.is_some_and(|own| own != Method::Running) {
            return Err(Failure::bad_input(
                "`--profile` gives running bounds, since a tight bound is about one execution: \
                 to measure another runtime's results, use `ulpine judge`",
            ));
        }
        if self.bound == Some(Method::Estimate) && self.budgets.all().next().is_some() {
            let why = "an estimate cannot show that a budget holds: leave out `--bound estimate`";
            return Err(Failure::bad_input(why));
        }
        let Prepared { mut program, mut files, .. } = self.run.prepare(&self.input_error)?;
        if let Some(note) = self.scalar.and_then(|scalar| not_converted(scalar, &program)) {
            program.add_note(&note);
        }
        let profile =
            self.profile.as_ref().map(|own| profile::load(own, &mut files)).transpose()?;
        self.run.folder.check(&files)?;
        self.budgets.expect_use(program.results().map(|(key, _)| key.as_str()))?;

        let bound = self.bound.map(|method| match method {
            Method::Tight => ulpine::Bound::Tight,
            Method::Running => ulpine::Bound::Running,
            Method::Estimate => ulpine::Bound::Estimate,
            Method::Audit => ulpine::Bound::Audit,
        });
        let options = Options { arithmetic: self.scalar, bound, profile, ..Options::default() };
        let mut report = progress::during("Bounding", || program.bound(&options))?.into_report();
        let untested = self.run.gradients.untested(&program, &mut report)?;
        let page =
            self.run.folder.save(|folder| report.save(folder), self.page_of(report.clone()))?;

        let budgets =
            BudgetResults::on_report(&self.budgets, &report).without(&untested).with_blame(&report);
        let is_bounded = report.tensors().all(|(_, tensor)| tensor.status() != Status::Unbounded);
        let is_telling = untested.is_empty() || self.run.gradients.cotangent.is_some();
        let mut json = report.to_json();
        json["budgets"] = budgets.to_json();
        // The table's findings may run the model again.
        let table = || progress::during("Looking into the results", || report.to_string());
        let text = if self.json { String::new() } else { paragraphs([table(), budgets.to_text()]) };
        Ok(Outcome { passes: is_bounded && is_telling && budgets.all_hold(), text, json, page })
    }

    fn page_of(&self, mut report: Report) -> impl FnOnce(&Path) -> ulpine::Result<()> + use<> {
        let memory = self.html_memory;
        report.add_note(
            "On this page, `--memory` sets `Limits::memory`, and `--html-memory` lowers it for \
             blame and the error by layer.",
        );
        move |path| report.save_html_within(path, memory)
    }
}
