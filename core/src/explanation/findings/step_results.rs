//! A step and its results.

use crate::bounds::Bounded;
use crate::execution::{KeptStep, Sources};
use crate::graph::NodeId;
use crate::support::key::{Key, Of, Role};
use crate::support::order::Map;

/// A step to look into.
pub(crate) struct StepResults<'a> {
    pub kept_step: &'a KeptStep,
    pub results: Vec<Outcome<'a>>,
}

impl<'a> StepResults<'a> {
    /// Those of the parameters, by name.
    pub(super) fn gradients(&self) -> Map<&'a str, Outcome<'a>> {
        self.results
            .iter()
            .filter_map(|&own| Some((own.key.name_as(Role::Grad(Of::Param))?, own)))
            .collect()
    }

    /// What earlier steps and declared errors leave uncertain is no fault of this step.
    pub(super) fn stored_as_exact(&self) -> Sources {
        let mut stored = self.kept_step.sources.stored.clone();
        stored.values_mut().for_each(|tensor| tensor.error = None);
        Sources { stored, ..Sources::default() }
    }
}

/// One result of a step.
#[derive(Clone, Copy)]
pub(crate) struct Outcome<'a> {
    pub key: &'a Key,
    pub node: NodeId,
    pub bounded: &'a Bounded,
}

impl<'a> Outcome<'a> {
    /// The parameter or buffer that this is the new value or the new state of.
    pub(super) fn updates(&self) -> Option<&'a str> {
        let state = || Some(self.key.name_as(Role::UpdatedState)?.rsplit_once('.')?.0);
        self.key.name_as(Role::Updated).or_else(state)
    }

    pub(super) fn gradient_of(&self) -> Option<&'a str> {
        self.key.role().is_gradient().then(|| self.key.subject())
    }
}
