//! What went wrong inside a step, and where. `docs/findings.md` has the criteria.
//!
//! The step is evaluated again with every intermediate kept, once as the scalar does and once as
//! balls, whose midpoints stand for the exact values.

mod branches;
mod damage;
mod decay;
mod digits;
mod faults;
mod finding;
mod gradients;
mod link;
mod lost;
mod marks;
mod origins;
mod replay;
mod step_results;
mod trail;

pub use finding::{Finding, FindingKind, Findings};
pub(crate) use lost::Lost;
pub(crate) use step_results::{Outcome, StepResults};

use damage::Damage;
use replay::Replay;

use crate::bounds::{Bounded, Kink, Status};
use crate::execution::Run;
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::limits::Limits;

impl StepResults<'_> {
    /// The findings of this step, with the `kinks` of the whole run and what its `earlier` steps
    /// lost. The report's enclosures had `bits` bits.
    pub fn findings(&self, bits: u32, kinks: &[Kink], earlier: &Lost) -> Result<Findings> {
        let (sources, bits) = (self.stored_as_exact(), self.reference_bits(bits));
        let run = Run::new(&self.kept_step.graph, &sources, bits)?;
        let digits = digits::of_nodes(run.graph, self.kept_step.engine);
        // The optimizer has most of a step's elements, and is seldom at fault.
        let examined: Vec<Outcome> = (self.results.iter().copied())
            .filter(|result| {
                result.updates().is_none()
                    || result.bounded.relative_error() >= digits[result.node].notable()
            })
            .collect();
        let nodes = examined.iter().map(|result| result.node);
        let replay = Replay::new(&run, self.kept_step.engine, bits, nodes, digits)?;
        let damage = Damage::of_all(&replay, &examined);

        let trails = trail::follow(&replay, &damage);
        let mut all = faults::find(&replay, &damage)?;
        all.extend(origins::find(&replay, &trails)?);
        all.extend(branches::find(&replay, &trails));
        all.extend(branches::kinks(kinks));
        all.extend(gradients::find(&replay, &damage, &self.results));
        all.extend(earlier.clone().and(self)?.findings(&Damage::noise(&damage)));
        Ok(Findings::new(all))
    }

    /// The lost updates and decay among those findings, for which only the update is evaluated.
    /// Without a replay, any gradient that its bound does not tell from noise counts as noise.
    pub fn losses(&self, earlier: &Lost) -> Result<Findings> {
        let noise =
            self.results.iter().filter(|own| 2.0 * own.bounded.error() >= own.bounded.magnitude());
        let noise = noise.filter_map(|own| Some((own.gradient_of()?, ()))).collect();
        Ok(Findings::new(earlier.clone().and(self)?.findings(&noise)))
    }

    /// Whether the bounds alone show a finite result that is badly wrong, or a parameter that did
    /// not move and should have. It evaluates nothing.
    pub fn looks_harmed(&self) -> bool {
        let gradients = self.gradients();
        let is_noise = |name| gradients.get(name).is_some_and(|own| is_all_error(own.bounded));
        self.results.iter().any(|result| {
            let (tensor, lower) = (result.bounded, result.bounded.error_lower());
            let is_harmed = match result.updates() {
                Some(_) => lower > 0.0 && tensor.error_relative_to_step() == Some(f64::INFINITY),
                // Half of its digits are gone.
                None => lower > tensor.half_ulp().sqrt() * tensor.magnitude().sqrt(),
            };
            is_harmed
                && tensor.status() != Status::Unbounded
                && !result.updates().or(result.gradient_of()).is_some_and(is_noise)
        })
    }

    /// f64 shows the errors of any narrower scalar, but not its own.
    fn reference_bits(&self, bits: u32) -> u32 {
        const RAISED: u32 = 128;
        let is_wide = matches!(self.kept_step.engine, Engine::F64 | Engine::Real);
        if is_wide && Limits::current().bits >= RAISED {
            bits.max(RAISED)
        } else {
            f64::MANTISSA_DIGITS
        }
    }
}

/// Whether each element's bound is about its own size, as a tight one is where the exact value is 0.
fn is_all_error(tensor: &Bounded) -> bool {
    let (values, slack) = (tensor.computed.data.rounded::<f64>(), tensor.error() / 50.0);
    values.iter().zip(tensor.bounds.iter()).all(|(x, bound)| (bound - x.abs()).abs() <= slack)
}
