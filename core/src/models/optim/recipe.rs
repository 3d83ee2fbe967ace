//! How an optimizer updates each parameter, whatever the type of its rule.

use std::collections::HashSet;

use super::{Clipping, Contract, Schedule};
use crate::program::training::OptimizerState;
use crate::support::error::{Error, Result};
use crate::support::pattern::covers;

/// A borrowed [`Optimizer`](super::Optimizer).
pub(crate) struct Recipe<'a> {
    pub rule: &'a dyn Contract,
    pub groups: Vec<(&'a [String], &'a dyn Contract)>,
    pub clipping: Option<Clipping>,
    pub schedule: Option<&'a Schedule>,
    pub memory: &'a OptimizerState,
}

impl<'a> Recipe<'a> {
    /// The rule for the parameter `name`.
    pub fn rule_for(&self, name: &str) -> &'a dyn Contract {
        self.rules_of_groups(name).next().unwrap_or(self.rule)
    }

    fn rules_of_groups(&self, name: &str) -> impl Iterator<Item = &'a dyn Contract> {
        let holds = move |members: &[String]| members.iter().any(|member| covers(member, name));
        self.groups.iter().filter(move |group| holds(group.0)).map(|group| group.1)
    }

    /// Checks the hyperparameters, and that the groups and the state fit a model with `params`.
    pub fn check(&self, params: &[&str]) -> Result<()> {
        self.rule.check()?;
        for (members, rule) in &self.groups {
            rule.check()?;
            let is_idle = |member: &&String| !params.iter().any(|name| covers(member, name));
            if let Some(member) = members.iter().find(is_idle) {
                let problem = "matches no parameter or layer of this model";
                return Err(Error::Invalid(format!("the group member {member:?} {problem}")));
            }
        }
        if let Some(name) = params.iter().find(|name| self.rules_of_groups(name).count() > 1) {
            return Err(Error::Invalid(format!("`{name}` is in more than one parameter group")));
        }
        let params: HashSet<&str> = params.iter().copied().collect();
        let fits = |(param, slot): (&str, &str)| {
            params.contains(param) && self.rule_for(param).slots().iter().any(|s| s.name == slot)
        };
        let is_stray = |name: &&String| !name.rsplit_once('.').is_some_and(fits);
        if let Some(name) = self.memory.state.keys().find(is_stray) {
            let problem = "fits no parameter of this model and slot of this optimizer";
            return Err(Error::Invalid(format!("the optimizer's state {name:?} {problem}")));
        }
        Ok(())
    }
}
