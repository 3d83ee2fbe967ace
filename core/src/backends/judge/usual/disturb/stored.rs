//! Stored tensors and constants, and the model's own casts.

use super::{Disturbance, Disturber, Question, Rounding};
use crate::backends::judge::question::stored_in;
use crate::backends::judge::usual::carrier::Carrier;
use crate::backends::judge::usual::numbers::FixedNumber;
use crate::backends::simulate::constant_in_steps;
use crate::graph::{Kind, Node, NodeId, Op};
use crate::numbers::ball::Grid;
use crate::numbers::data::{Approx, Buffer, Data};
use crate::numbers::float::{BinaryFormat, power_of_two};

/// Each group of equal numbers costs a run. The errors of further ones are taken for noise.
const MOST_GROUPS: usize = 12;
/// A larger number is a mask, whose digits do not matter.
const LARGEST_CONSTANT: f64 = power_of_two(100);

impl Disturber<'_> {
    /// A stored tensor is rounded just before its first reader, so that all are never held twice.
    pub(super) fn with_stored_operands(
        &mut self,
        to: &mut Question,
        id: NodeId,
        mut node: Node,
    ) -> Node {
        for (arg, &old) in node.args.iter_mut().zip(&self.graph[id].args) {
            // A single number has been replaced already.
            if self.graph[old].is_stored()
                && self.graph[old].kind == Kind::Float
                && !self.is_replaced[old]
            {
                let (new, format) = (*arg, self.formats.of_stored(&self.graph[id]));
                let known = self.stored.get(&(old, format)).copied();
                *arg = known.unwrap_or_else(|| self.load(to, [old, new], format));
                self.stored.insert((old, format), *arg);
            }
        }
        node
    }

    fn load(
        &mut self,
        to: &mut Question,
        [old, new]: [NodeId; 2],
        format: Option<BinaryFormat>,
    ) -> NodeId {
        let node = &self.graph[old];
        if matches!(&node.op, Op::Source(key, _) if key.given().is_some()) {
            // Its readers may have had it before its last rounding.
            let saved = self.formats.narrow(stored_in(node, self.profile));
            let saved = saved.filter(|&own| self.holds(old, own));
            let jitter = self.jitter(self.formats.unit(saved), old);
            return self.after(to, new, Disturbance::Jitter(jitter));
        }
        match format {
            Some(format) if !self.holds(old, format) => {
                self.after(to, new, Disturbance::Round(Rounding::to(format, self.may_flush)))
            }
            None if self.may_flush && self.any_stored(old, |x| (x as f32).is_subnormal()) => {
                self.after(to, new, Disturbance::Jitter(self.jitter(0.0, old)))
            }
            _ => new,
        }
    }

    pub(super) fn stored_at(&self, id: NodeId) -> Option<&Approx> {
        match &self.graph[id].op {
            Op::Source(key, _) => self.question.sources.stored.get(key),
            Op::Literal(stored) => Some(stored),
            _ => None,
        }
    }

    fn any_stored(&self, id: NodeId, test: impl Fn(f64) -> bool) -> bool {
        let Some(stored) = self.stored_at(id) else { return true };
        let (len, mut tile) = (stored.data.len(), [false; 1024]);
        (0..len).step_by(tile.len()).any(|start| {
            let found = &mut tile[..1024.min(len - start)];
            stored.data.read_in_vectors(start, found, &test, &|_| true);
            found.iter().fold(false, |any, own| any | own)
        })
    }

    /// Whether `id` is stored, and `format` changes none of it. A literal of integers has positions,
    /// which no runtime keeps in floats.
    fn holds(&self, id: NodeId, format: BinaryFormat) -> bool {
        let is_literal = matches!(self.graph[id].op, Op::Literal(_));
        !self.any_stored(id, |x| format.round(x) != x)
            || is_literal && !self.any_stored(id, |x| x.fract() != 0.0)
    }

    pub(super) fn cast(
        &mut self,
        to: &mut Question,
        id: NodeId,
        format: BinaryFormat,
        node: Node,
    ) -> NodeId {
        if !self.formats.is_narrow(format) || self.holds(self.graph[id].args[0], format) {
            return node.args[0];
        }
        let may_flush = self.may_flush && format.exponent_bits() == 8 || format.flushes_results();
        let rounded =
            self.after(to, node.args[0], Disturbance::Round(Rounding::to(format, may_flush)));
        to.graph.nodes[rounded].place = node.place.clone();
        // A model that asks for saturation means it.
        if format.saturates() {
            to.push(Node { args: [rounded][..].into(), ..node })
        } else {
            rounded
        }
    }

    /// A runtime may take 1 − β² one rounded operation at a time.
    pub(super) fn constant(&mut self, to: &mut Question, index: usize, node: Node) -> NodeId {
        let (format, id) =
            (self.profile.steps_of_constants(self.profile.accumulator), to.push(node));
        let in_steps = format.map(|own| constant_in_steps(&self.graph.constants[index], own));
        let lost = in_steps.map_or(0.0, |own| (own / self.constants[index] - 1.0).abs());
        if !(self.formats.unit(None)..f64::INFINITY).contains(&lost) {
            return id;
        }
        // Uniform errors up to √3 have a root mean square of 1.
        self.after(to, id, Disturbance::Jitter(self.jitter(lost * 3_f64.sqrt(), 0)))
    }

    /// The `number` that `node`, which was `id`, is. Where it is used in a narrow format, one side may
    /// have had it rounded and the other not. `None` leaves it to be rounded like any other value.
    pub(super) fn number(
        &mut self,
        to: &mut Question,
        id: NodeId,
        node: &Node,
        number: FixedNumber,
    ) -> Option<NodeId> {
        let reader = &self.graph[*self.readers[id].first()?];
        let format = self.formats.of(reader).filter(|_| !self.is_result[id])?;
        let (FixedNumber { exact, cast }, half_ulp) =
            (number, Grid::of(format).half_ulp(number.exact));
        let is_count =
            exact.fract() == 0.0 && (half_ulp < 1.0 || matches!(node.op, Op::Constant(_)));
        let is_exact =
            is_count || exact.fits_in(1) || !(0.0..LARGEST_CONSTANT).contains(&exact.abs());
        if !is_exact && !self.groups.contains(&exact) {
            (self.groups.len() < MOST_GROUPS).then(|| self.groups.push(exact))?;
        }
        let data = Data::F64(Buffer::collect(1, [exact]).into());
        let op = Op::Literal(Approx::exact(node.dims.to_vec(), data));
        let value = to.push(Node { op, args: Default::default(), format: None, ..node.clone() });
        self.is_replaced[id] = true;
        let Some(group) = self.groups.iter().position(|&own| own == exact) else {
            return Some(value);
        };
        let off_by = if cast.is_finite() { half_ulp.max((cast - exact).abs()) } else { half_ulp };
        let raised = 1.0 + off_by / exact.abs();
        Some(self.after(to, value, Disturbance::Constant { group, raised }))
    }
}
