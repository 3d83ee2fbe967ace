//! Where roundings happen: the format that holds each value, and those that it passes through on its
//! way to a reader. Lowering, the range rules, the simulator and the judge all read it here.
//!
//! Values pass between operations in the storage format. Inside one call of a built-in they stay in
//! the accumulator's. The optimizer keeps parameters, state and its own values in the master format.

use super::{Node, Op, Pass};
use crate::support::key::Role;

/// One of the formats that a precision or a profile names. Those index theirs in this order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tier {
    Storage,
    Accumulator,
    Master,
}

impl Pass {
    pub(crate) fn computes_in(self) -> Tier {
        if self == Self::Update { Tier::Master } else { Tier::Accumulator }
    }

    pub(crate) fn stores_in(self) -> Tier {
        if self == Self::Update { Tier::Master } else { Tier::Storage }
    }
}

impl Node {
    pub fn stored_in(&self) -> Tier {
        match &self.op {
            Op::Source(key, _) if matches!(key.role(), Role::Param | Role::State) => Tier::Master,
            Op::Source(..) => Tier::Storage,
            _ => self.place.pass.stores_in(),
        }
    }

    /// What holds it before it is stored.
    pub fn computed_in(&self) -> Tier {
        if let Op::Source(..) = self.op { self.stored_in() } else { self.place.pass.computes_in() }
    }

    /// What `pass` finds it in, once it has been stored.
    pub fn read_in(&self, pass: Pass) -> Tier {
        if pass == Pass::Update { self.stored_in() } else { Tier::Storage }
    }
}

/// Whether a value is stored before a reader has it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Storing {
    Never,
    /// Not by Ulpine, but by a backend that runs the built-in as several kernels.
    Maybe,
    Always,
}

impl Storing {
    /// For the elements of `origin`, which is no view.
    pub fn between(origin: &Node, reader: &Node) -> Self {
        if !origin.place.is_in_same_built_in(&reader.place) {
            Self::Always
        } else if origin.place.pass != reader.place.pass || matches!(origin.op, Op::MatMul(_)) {
            Self::Maybe
        } else {
            Self::Never
        }
    }
}
