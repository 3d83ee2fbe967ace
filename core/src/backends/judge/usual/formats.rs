//! The format that good practice keeps each node in.

use std::collections::HashMap;

use crate::backends::profile::{Format, Profile};
use crate::graph::{Graph, Node, Pass};
use crate::numbers::ball::Grid;
use crate::numbers::float::{BinaryFormat, power_of_two};

pub(super) struct Formats<'a> {
    profile: &'a Profile,
    /// In an imported model with narrow types of its own, the type of each operator that has one,
    /// by call. The others were cast to a wider type, which is honoured.
    declared: Option<HashMap<usize, BinaryFormat>>,
}

impl<'a> Formats<'a> {
    pub fn new(graph: &Graph, profile: &'a Profile) -> Self {
        let imported = graph.nodes.iter().filter(|node| node.place.is_imported());
        let declared: HashMap<_, _> =
            imported.filter_map(|node| Some((node.place.call, node.format?))).collect();
        let is_typed = declared.values().any(|own| own.precision() <= profile.storage.precision());
        Self { profile, declared: is_typed.then_some(declared) }
    }

    /// `format`, if it is narrower than what the runs compute in.
    pub fn narrow(&self, format: Format) -> Option<BinaryFormat> {
        format.binary().filter(|&own| self.is_narrow(own))
    }

    pub fn is_narrow(&self, format: BinaryFormat) -> bool {
        format.precision() < self.carrier().precision()
    }

    pub fn carrier(&self) -> Format {
        if self.profile.accumulator == Format::F64 { Format::F64 } else { Format::F32 }
    }

    /// What the result of `node` is rounded to, if that is narrow.
    pub fn of(&self, node: &Node) -> Option<BinaryFormat> {
        match &self.declared {
            Some(declared) if node.place.pass != Pass::Update => {
                declared.get(&node.place.call).copied().filter(|&own| self.is_narrow(own))
            }
            _ => self.narrow(self.profile.format(node.place.pass.stores_in())),
        }
    }

    /// What a stored tensor is rounded to before `reader` has it. A model with types casts its own.
    pub fn of_stored(&self, reader: &Node) -> Option<BinaryFormat> {
        self.of(reader).filter(|_| self.declared.is_none())
    }

    /// The numbers that the result of `node` is rounded to.
    pub fn grid_of(&self, node: &Node) -> Grid {
        let wide =
            if node.place.pass == Pass::Update { self.profile.master } else { self.carrier() };
        node.format
            .filter(|&own| self.is_narrow(own))
            .or(self.of(node))
            .or(wide.binary())
            .map_or(Grid::F64, Grid::of)
    }

    /// The most that one rounding to `format`, or to the carrier, changes a number relatively.
    pub fn unit(&self, format: Option<BinaryFormat>) -> f64 {
        let precision = format.map_or(self.carrier().precision(), BinaryFormat::precision);
        power_of_two(-(precision as i32))
    }
}
