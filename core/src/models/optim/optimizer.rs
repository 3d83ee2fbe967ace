//! An update rule with its state.

use std::collections::{BTreeMap, HashSet};

use super::{Clipping, Contract, Schedule};
use crate::numbers::data::Approx;
use crate::program::training::OptimizerState;
use crate::support::error::{Error, Result};
use crate::support::pattern::covers;

/// A [`Contract`] and the state that it has built up.
#[derive(Clone, Debug)]
pub struct Optimizer<C> {
    /// The rule for every parameter that is in no group. It may be changed between steps.
    pub rule: C,
    groups: Vec<(Vec<String>, C)>,
    clipping: Option<Clipping>,
    schedule: Option<Schedule>,
    pub(crate) memory: OptimizerState,
}

impl<C: Contract> Optimizer<C> {
    /// An optimizer that has taken no step, if the hyperparameters are valid.
    pub fn new(rule: C) -> Result<Self> {
        rule.check()?;
        Ok(Self {
            rule,
            groups: vec![],
            clipping: None,
            schedule: None,
            memory: OptimizerState::default(),
        })
    }

    /// Gives some parameters a `rule` with other hyperparameters.
    ///
    /// A member is a parameter's name or a layer's path, in which `*` stands for any text:
    /// `"encoder"`, `"*.bias"`. A step is refused if a member matches nothing, or if a parameter is
    /// in two groups.
    pub fn with_group(mut self, members: &[&str], rule: C) -> Result<Self> {
        rule.check()?;
        if members.is_empty() {
            return Err(Error::Invalid("a parameter group needs at least one member".into()));
        }
        self.groups.push((members.iter().map(|&member| member.into()).collect(), rule));
        Ok(self)
    }

    /// Clips the gradients of all groups before each update.
    pub fn with_clipping(mut self, clipping: Clipping) -> Result<Self> {
        clipping.check()?;
        self.clipping = Some(clipping);
        Ok(self)
    }

    /// Multiplies the rate of every group by the factor that `schedule` gives for each step.
    #[must_use]
    pub fn with_schedule(mut self, schedule: Schedule) -> Self {
        self.schedule = Some(schedule);
        self
    }

    pub(crate) fn recipe(&self) -> Recipe<'_> {
        let groups = self.groups.iter().map(|(members, rule)| (&members[..], rule as _));
        Recipe {
            rule: &self.rule,
            groups: groups.collect(),
            clipping: self.clipping,
            schedule: self.schedule.as_ref(),
            memory: &self.memory,
        }
    }

    /// The number of steps taken.
    pub fn updates(&self) -> u64 {
        self.memory.updates
    }

    /// Continues as if every parameter had been updated `updates` times.
    pub fn set_updates(&mut self, updates: u64) {
        self.memory.updates = updates;
        self.memory.skipped.clear();
    }

    /// The state by name, such as `hidden.weight.exp_avg`. State that is absent is 0.
    pub fn state(&self) -> &BTreeMap<String, Approx> {
        &self.memory.state
    }

    /// Replaces the state called `name`. The next step checks the name and the shape.
    pub fn set_state(&mut self, name: &str, value: Approx) {
        self.memory.state.insert(name.into(), value);
    }

    /// Declares that each element of the state called `name` is within `error` of the exact one.
    ///
    /// The declaration is about these values: a step that replaces them ends it.
    pub fn declare_error(&mut self, name: &str, error: f64) -> Result<()> {
        let missing = || Error::Invalid(format!("the optimizer has no state called {name:?}"));
        self.memory.state.get_mut(name).ok_or_else(missing)?.declare_error(error)
    }
}

/// A borrowed [`Optimizer`], whatever the type of its rule.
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
