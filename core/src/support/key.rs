//! What a tensor is to a computation, and how that is written in reports and files.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use crate::support::pattern::covers;

/// The part that a tensor plays.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub enum Role {
    /// `input/NAME`: an input of the model or of the loss.
    Input,
    /// `param/NAME`: a parameter or a buffer.
    Param,
    /// `state/NAME.SLOT`: what the optimizer keeps for a parameter.
    State,
    /// `named/NAME`: an intermediate.
    Named,
    /// `output/NAME`: an output, or the loss.
    Output,
    /// `seed/KEY`: the cotangent that a backward pass starts from.
    Seed(Of),
    /// `grad/KEY`, or `grad/NAME` for a parameter.
    Grad(Of),
    /// `updated/NAME`: a parameter or a buffer after the step.
    Updated,
    /// `updated_state/NAME.SLOT`: the optimizer's state after the step.
    UpdatedState,
    /// `clipping/NAME`: what the optimizer measured to clip the gradients.
    Clipping,
    /// `given/KEY`: a candidate's tensor, which the judge reads in place of the result `KEY`.
    Given,
    /// The same for a result that depends on parameters alone.
    SteadyGiven,
    /// Anything else. Its key is only its name.
    Other,
}

/// What a seed or a gradient belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
#[allow(missing_docs, reason = "each is the role of that name")]
pub enum Of {
    Input,
    Param,
    Named,
    Output,
}

/// A prefix comes before the shorter ones that it starts with.
const PREFIXES: [(Role, &str); 19] = [
    (Role::Input, "input/"),
    (Role::Param, "param/"),
    (Role::State, "state/"),
    (Role::Named, "named/"),
    (Role::Output, "output/"),
    (Role::Seed(Of::Input), "seed/input/"),
    (Role::Seed(Of::Param), "seed/param/"),
    (Role::Seed(Of::Named), "seed/named/"),
    (Role::Seed(Of::Output), "seed/output/"),
    (Role::Grad(Of::Input), "grad/input/"),
    (Role::Grad(Of::Named), "grad/named/"),
    (Role::Grad(Of::Output), "grad/output/"),
    (Role::Grad(Of::Param), "grad/"),
    (Role::Updated, "updated/"),
    (Role::UpdatedState, "updated_state/"),
    (Role::Clipping, "clipping/"),
    (Role::Given, "given/"),
    (Role::SteadyGiven, "steady/given/"),
    (Role::Other, ""),
];

impl Role {
    /// The key of the tensor `name` in this role.
    pub fn key(self, name: &str) -> Key {
        Key { role: self, text: [self.prefix(), name].concat().into() }
    }

    /// The role and the name that `text` spells, for a key that a user or a file gives.
    ///
    /// The gradient of a parameter called `input/x` reads as that of the input `x`. So where the
    /// program is at hand, look the text up among its keys instead.
    pub fn parse(text: &str) -> (Self, &str) {
        let split = |&(role, prefix): &(Self, &str)| Some((role, text.strip_prefix(prefix)?));
        PREFIXES.iter().find_map(split).unwrap_or((Self::Other, text))
    }

    /// Whether it is a gradient, of anything.
    pub fn is_gradient(self) -> bool {
        matches!(self, Self::Grad(_))
    }

    /// Whether the next step starts from it.
    pub(crate) fn is_update(self) -> bool {
        matches!(self, Self::Updated | Self::UpdatedState)
    }

    /// Whether it is an intermediate, or the gradient of one.
    pub(crate) fn is_intermediate(self) -> bool {
        matches!(self, Self::Named | Self::Grad(Of::Named))
    }

    fn prefix(self) -> &'static str {
        PREFIXES.iter().find(|own| own.0 == self).map_or("", |own| own.1)
    }
}

/// A tensor's [`Role`] and its name. It reads, compares and sorts as its text, such as
/// `grad/hidden.weight`, so a map of keys takes a `&str` too.
///
/// ```
/// use ulpine::{Of, Role};
///
/// let key = Role::Grad(Of::Param).key("output/dense");
/// assert_eq!((key.as_str(), key.name()), ("grad/output/dense", "output/dense"));
/// assert_eq!(key.role(), Role::Grad(Of::Param));
/// ```
#[derive(Clone)]
pub struct Key {
    role: Role,
    text: Arc<str>,
}

impl Key {
    /// The part that the tensor plays.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Its name, which may be any text.
    pub fn name(&self) -> &str {
        &self.text[self.role.prefix().len()..]
    }

    /// The whole key, as reports and files have it.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Its name, if it has this role.
    pub fn name_as(&self, role: Role) -> Option<&str> {
        (self.role == role).then(|| self.name())
    }

    /// Whether `pattern` matches it, or a group or a layer that holds it. `*` stands for any text.
    pub fn is_under(&self, pattern: &str) -> bool {
        covers(pattern, self)
    }

    /// What a sentence calls it after "the gradient of" or "the error of": `w`, or `input/x`.
    pub(crate) fn subject(&self) -> &str {
        let role = if self.role.is_gradient() { Role::Grad(Of::Param) } else { self.role };
        &self.text[role.prefix().len()..]
    }

    /// The key of its seed or its gradient, as `role` says, if it can have one.
    pub(crate) fn derived(&self, role: fn(Of) -> Role) -> Option<Self> {
        let of = match self.role {
            Role::Input => Of::Input,
            Role::Param => Of::Param,
            Role::Named => Of::Named,
            Role::Output => Of::Output,
            _ => return None,
        };
        Some(role(of).key(self.name()))
    }

    /// The stored tensor that it is the next value of.
    pub(crate) fn replaced(&self) -> Option<Self> {
        match self.role {
            Role::Updated => Some(Role::Param.key(self.name())),
            Role::UpdatedState => Some(Role::State.key(self.name())),
            _ => None,
        }
    }

    /// The key of the candidate's tensor that it stands for.
    pub(crate) fn given(&self) -> Option<&str> {
        self.name_as(Role::Given).or(self.name_as(Role::SteadyGiven))
    }
}

impl From<&str> for Key {
    fn from(text: &str) -> Self {
        Self { role: Role::parse(text).0, text: text.into() }
    }
}

impl From<&Key> for String {
    fn from(key: &Key) -> Self {
        key.as_str().into()
    }
}

impl Deref for Key {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

impl Borrow<str> for Key {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Key {}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Key {
    fn cmp(&self, other: &Self) -> Ordering {
        self.text.cmp(&other.text)
    }
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.hash(state);
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.text, f)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.text, f)
    }
}
