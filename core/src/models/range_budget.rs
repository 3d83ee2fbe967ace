//! What the tests that `#[range_budget]` generates call.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::backends::certificate::{InputBox, Ranges};
use crate::backends::profile::Profile;
use crate::explanation::report::{Budget, Measure};
use crate::models::model::Forward;
use crate::models::session::{Evaluate, Predict};
use crate::models::tensor::Feed;
use crate::numbers::figure;
use crate::support::error::Error;
use crate::support::key::Role;
use crate::support::mirror::Mirrored;

/// What the `case` function of a range budget on the model `M` may return.
pub trait RangeCase<M> {
    fn ranges(self, inputs: &InputBox, profile: &Profile) -> Result<Ranges<()>, String>;
}

impl<M: Forward, X: Feed<M::Input>> RangeCase<M> for (M, X) {
    fn ranges(self, inputs: &InputBox, profile: &Profile) -> Result<Ranges<()>, String> {
        let text = |error: Error| error.to_string();
        let context = self.0.context(&self.1).map_err(text)?;
        let ranges = context.ranges(inputs, profile).map_err(text)?.map(drop);
        let is_float = |name: &&str| context.input.get(name).is_some_and(|x| !x.is_integer());
        if let Some(name) = ranges.fixed_inputs().find(is_float) {
            return Err(format!("the input `{name}` has no range: add one to `over(..)`"));
        }
        Ok(ranges)
    }
}

impl<M, C: RangeCase<M>, E: Display> RangeCase<M> for Result<C, E> {
    fn ranges(self, inputs: &InputBox, profile: &Profile) -> Result<Ranges<()>, String> {
        self.map_err(|error| error.to_string())?.ranges(inputs, profile)
    }
}

/// A function that returns a `RangeCase`.
#[diagnostic::on_unimplemented(
    message = "a range budget's `case` must be a function with no arguments that returns \
               `({M}, an example input)`, or a `Result` of that"
)]
pub trait RangeCaseFn<M> {
    fn run(self, inputs: &InputBox, profile: &Profile) -> Result<Ranges<()>, String>;
}

#[diagnostic::do_not_recommend]
impl<M, C: RangeCase<M>, F: FnOnce() -> C> RangeCaseFn<M> for F {
    fn run(self, inputs: &InputBox, profile: &Profile) -> Result<Ranges<()>, String> {
        self().ranges(inputs, profile)
    }
}

/// Panics, as a failed test should, unless each output is within `limit` over all of `ranges`.
#[track_caller]
pub fn assert_range_budget<M: Forward>(
    case: impl RangeCaseFn<M>,
    _names: fn(&<M::Arguments as Mirrored>::Mirror<()>),
    ranges: &[(&str, RangeInclusive<f64>)],
    profile: fn() -> Profile,
    limit: f64,
) {
    let inputs = ranges.iter().fold(InputBox::new(), |all, own| all.range(own.0, own.1.clone()));
    assert_outputs_within(case.run(&inputs, &profile()), limit);
}

#[track_caller]
fn assert_outputs_within(ranges: Result<Ranges<()>, String>, limit: f64) {
    let ranges = match ranges {
        Ok(ranges) => ranges,
        Err(error) => panic!("the range budget {limit:e} was not shown to hold: {error}"),
    };
    let keys = Role::Output.key("*").to_string();
    let budget = Budget { keys, exempt: Vec::new(), measure: Measure::Error, limit };
    for (key, output) in ranges.results() {
        let Some(assessed) = budget.assess_error(&key.into(), output.error()) else { continue };
        assert!(
            !assessed.is_over,
            "`{key}`: round-off bound {} is over its range budget {limit:e}\n\n{ranges}",
            figure::up(output.error())
        );
        assert!(
            !output.is_vacuous(),
            "`{key}`: round-off bound {} is as wide as its range, so the range budget {limit:e} \
             says nothing\n\n{ranges}",
            figure::up(output.error())
        );
    }
}
