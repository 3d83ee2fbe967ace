//! An update rule with its state.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::sync::Arc;

use super::ema::EMA;
use super::{Clipping, Contract, LossScaling, Schedule, Slot, check_range};
use crate::numbers::data::Approx;
use crate::numbers::float::BinaryFormat;
use crate::program::training::{ACCUMULATED, OptimizerState};
use crate::support::error::{Error, Result};
use crate::support::pattern::covers;

/// A [`Contract`] and the state that it has built up.
#[derive(Clone, Debug)]
pub struct Optimizer<C> {
    /// The rule for every parameter that is in no group. It may be changed between steps.
    pub rule: C,
    pub(super) settings: Settings,
    pub(crate) memory: OptimizerState,
}

/// All that an optimizer is told beside its rule.
#[derive(Clone, Default, Debug)]
pub(crate) struct Settings {
    groups: Vec<Group>,
    pub clipping: Option<Clipping>,
    pub schedule: Option<Schedule>,
    pub scaling: Option<LossScaling>,
    /// The batches of a step that come before the one that ends it.
    pub earlier_batches: u64,
    pub ema_decay: Option<f64>,
    /// The format that updated parameters are rounded to, and the seed.
    pub stochastic: Option<(BinaryFormat, u64)>,
}

#[derive(Clone)]
struct Group {
    members: Vec<String>,
    rule: Arc<dyn Contract + Send + Sync>,
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for {:?}", self.rule.name(), self.members)
    }
}

impl<C: Contract> Optimizer<C> {
    /// An optimizer that has taken no step, if the hyperparameters are valid.
    pub fn new(rule: C) -> Result<Self> {
        rule.check()?;
        Ok(Self { rule, settings: Settings::default(), memory: OptimizerState::default() })
    }

    /// Gives some parameters another `rule`, or the same one with other hyperparameters.
    ///
    /// A member is a parameter's name or a layer's path, in which `*` stands for any text:
    /// `"encoder"`, `"*.bias"`. A step is refused if a member matches nothing, or if a parameter is
    /// in two groups.
    pub fn with_group(
        mut self,
        members: &[&str],
        rule: impl Contract + Send + Sync + 'static,
    ) -> Result<Self> {
        rule.check()?;
        if members.is_empty() {
            return Err(Error::Invalid("a parameter group needs at least one member".into()));
        }
        let members = members.iter().map(|&member| member.into()).collect();
        self.settings.groups.push(Group { members, rule: Arc::new(rule) });
        Ok(self)
    }

    /// Clips the gradients of all groups before each update.
    pub fn with_clipping(mut self, clipping: Clipping) -> Result<Self> {
        clipping.check()?;
        self.settings.clipping = Some(clipping);
        Ok(self)
    }

    /// Multiplies the rate of every group by the factor that `schedule` gives for each step.
    #[must_use]
    pub fn with_schedule(mut self, schedule: Schedule) -> Self {
        self.settings.schedule = Some(schedule);
        self
    }

    /// Takes one step for every `batches` batches, with the mean of their gradients.
    pub fn with_accumulation(mut self, batches: u32) -> Result<Self> {
        check_range("batches", batches.into(), 1.0..)?;
        self.settings.earlier_batches = u64::from(batches) - 1;
        Ok(self)
    }

    /// Rounds each updated parameter to `format`, up or down at random, as
    /// [`Tensor::cast_stochastic`](crate::Tensor::cast_stochastic) does.
    ///
    /// Use it with a scalar whose optimizer works in f32. A step that is far smaller than the
    /// format's spacing then still moves the parameter on average.
    #[must_use]
    pub fn with_stochastic_rounding(mut self, format: BinaryFormat, seed: u64) -> Self {
        self.settings.stochastic = Some((format, seed));
        self
    }

    pub(crate) fn recipe(&self) -> Recipe<'_> {
        Recipe { rule: &self.rule, settings: &self.settings, memory: &self.memory }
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
    pub settings: &'a Settings,
    pub memory: &'a OptimizerState,
}

impl<'a> Recipe<'a> {
    /// The rule for the parameter `name`.
    pub fn rule_for(&self, name: &str) -> &'a dyn Contract {
        self.rules_of_groups(name).next().unwrap_or(self.rule)
    }

    fn rules_of_groups(&self, name: &str) -> impl Iterator<Item = &'a dyn Contract> {
        let holds = move |members: &[String]| members.iter().any(|member| covers(member, name));
        let groups = self.settings.groups.iter();
        groups.filter(move |group| holds(&group.members)).map(|group| &*group.rule as _)
    }

    /// The names of its rules, for a report.
    pub fn name(&self) -> String {
        let mut names = vec![self.rule.name()];
        for group in &self.settings.groups {
            if !names.contains(&group.rule.name()) {
                names.push(group.rule.name());
            }
        }
        names.join(" and ")
    }

    /// The state that is kept beside that of the rules. Where it is absent, it is not taken as 0.
    pub fn extra_slots(&self) -> impl Iterator<Item = Slot> + use<> {
        let accumulated = (self.settings.earlier_batches > 0).then_some(ACCUMULATED);
        accumulated.into_iter().chain(self.settings.ema_decay.map(|_| EMA)).map(Slot::new)
    }

    /// Checks the hyperparameters, and that the groups and the state fit a model with `params`.
    pub fn check(&self, params: &[&str]) -> Result<()> {
        self.rule.check()?;
        let (seen, most) = (self.memory.cycle.pending, self.settings.earlier_batches);
        if seen > most {
            let problem = format!("but this one takes a step for every {}", most + 1);
            let held = format!("the optimizer's state has accumulated {seen} batches");
            return Err(Error::Invalid(format!("{held}, {problem}")));
        }
        for Slot { name, .. } in self.extra_slots() {
            let mut rules = params.iter().map(|param| self.rule_for(param));
            if let Some(rule) = rules.find(|rule| rule.slots().iter().any(|own| own.name == name)) {
                let (rule, problem) = (rule.name(), "which the optimizer needs for itself");
                return Err(Error::Invalid(format!("{rule:?} has a slot {name:?}, {problem}")));
            }
        }
        for Group { members, rule } in &self.settings.groups {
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
            let mut slots = self.rule_for(param).slots().into_iter().chain(self.extra_slots());
            params.contains(param) && slots.any(|own| own.name == slot)
        };
        let is_stray = |name: &&String| !name.rsplit_once('.').is_some_and(fits);
        if let Some(name) = self.memory.state.keys().find(is_stray) {
            let problem = "fits no parameter of this model and slot of this optimizer";
            return Err(Error::Invalid(format!("the optimizer's state {name:?} {problem}")));
        }
        Ok(())
    }
}
