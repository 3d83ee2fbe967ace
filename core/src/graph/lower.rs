//! Gives each node of a graph its format under a [`Precision`], with a cast wherever two meet.
//!
//! The reals ignore formats and casts, so the lowered graph has the same exact value.

use std::collections::HashMap;

use smallvec::smallvec;

use crate::graph::formats::{Storing, Tier};
use crate::graph::{Elementwise, Graph, Kind, Node, NodeId, Op, Pass, Place};
use crate::numbers::data::Approx;
use crate::numbers::float::BinaryFormat;
use crate::numbers::scalar::Precision;

pub(crate) struct Lowering<'a> {
    from: &'a Graph,
    precision: Precision,
    to: Graph,
    /// Each node's counterpart, before any cast. Views and constants are made on demand instead.
    raw: Vec<Option<NodeId>>,
    /// Each node after a sequence of casts.
    cast: HashMap<(NodeId, Vec<BinaryFormat>), NodeId>,
}

impl<'a> Lowering<'a> {
    pub fn new(from: &'a Graph, precision: Precision) -> Self {
        let to = Graph { constants: from.constants.clone(), ..Graph::default() };
        let mut lowering = Self { from, precision, to, raw: Vec::new(), cast: HashMap::new() };
        for node in &from.nodes {
            let on_demand = node.is_view() || matches!(node.op, Op::Constant(_));
            let raw = (!on_demand).then(|| lowering.lower(node));
            lowering.raw.push(raw);
        }
        lowering
    }

    /// The node that holds `id` as it is stored.
    pub fn result(&mut self, id: NodeId) -> NodeId {
        let origin = self.origin(id);
        self.view(id, &[self.stored_in(origin)], &origin.place)
    }

    pub fn finish(mut self) -> Graph {
        let from = self.from;
        let kinks =
            from.kinks.iter().map(|(id, place)| (self.result(*id), place.clone())).collect();
        Graph { kinks, ..self.to }
    }

    fn format(&self, tier: Tier) -> BinaryFormat {
        let Precision { storage, accumulator, master, .. } = self.precision;
        [storage, accumulator, master][tier as usize]
    }

    /// As under autocast, a loss is as wide as the master weights, if it is computed that finely. A
    /// profile covers that, since it only leaves roundings out.
    fn stored_in(&self, node: &Node) -> BinaryFormat {
        let is_wide = node.place.is_loss && self.precision.accumulator.holds(self.precision.master);
        self.format(if is_wide { Tier::Master } else { node.stored_in() })
    }

    /// The loss and the optimizer take what they read as it was stored.
    fn read_in(&self, origin: &Node, reader: &Place) -> BinaryFormat {
        let is_wide = reader.is_loss || reader.pass == Pass::Update;
        if is_wide { self.stored_in(origin) } else { self.format(Tier::Storage) }
    }

    /// An optimizer's products are narrowed only if all products are, as with TF32.
    fn operands_in(&self, pass: Pass) -> BinaryFormat {
        let Precision { storage, operands, master, .. } = self.precision;
        if pass == Pass::Update && operands == storage { master } else { operands }
    }

    /// An operation that is no built-in's and adds up no terms rounds once, straight to storage.
    fn computed_in(&self, node: &Node) -> BinaryFormat {
        let adds_terms = node.adds() && !matches!(node.op, Op::Map(_));
        let is_whole = |&arg: &NodeId| self.origin(arg).kind == Kind::Whole;
        match node.op {
            Op::Map(Elementwise::Cast(format)) => format,
            Op::StandIn(_) => BinaryFormat::F32,
            // A narrow format could not tell large positions apart.
            Op::Map(Elementwise::Greater) if node.args.iter().any(is_whole) => BinaryFormat::F32,
            _ if node.kind == Kind::Whole => BinaryFormat::F32,
            _ if adds_terms || node.place.within.is_some() => self.format(node.computed_in()),
            _ => self.stored_in(node),
        }
    }

    /// The node whose elements `id` is a view of.
    fn origin(&self, id: NodeId) -> &'a Node {
        &self.from[self.from.origin(id)]
    }

    fn lower(&mut self, node: &Node) -> NodeId {
        let format = self.computed_in(node);
        let args = node.args.iter().map(|&arg| {
            let (origin, pass) = (self.origin(arg), node.place.pass);
            let is_constant = matches!(origin.op, Op::Constant(_));
            // A built-in updates its buffers from its own unrounded statistics.
            let is_stored = !is_constant && Storing::between(origin, node) == Storing::Always;
            let mut casts = Vec::from_iter(is_stored.then(|| self.read_in(origin, &node.place)));
            casts.extend((is_constant || pass == Pass::Update).then_some(format));
            if matches!(node.op, Op::MatMul(_)) {
                casts.push(self.operands_in(pass));
            }
            self.view(arg, &casts, &node.place)
        });
        let args = args.collect();
        self.push(Node { args, format: Some(format), ..node.clone() })
    }

    /// `id` after `casts`, which happen before any view and belong to the user at `place`.
    fn view(&mut self, id: NodeId, casts: &[BinaryFormat], place: &Place) -> NodeId {
        if let Some(&done) = self.cast.get(&(id, casts.to_vec())) {
            return done;
        }
        let node = &self.from[id];
        let lowered = match (self.raw[id], casts.split_last()) {
            (None, _) if node.is_view() => {
                let operand = self.view(node.args[0], casts, place);
                let format = self.to[operand].format;
                self.push(Node { args: smallvec![operand], format, ..node.clone() })
            }
            // A constant is rounded once, straight to the format that it is used in.
            (None, _) => self.push(Node { format: casts.last().copied(), ..node.clone() }),
            (Some(raw), None) => raw,
            (Some(_), Some((&format, earlier))) => {
                let operand = self.view(id, earlier, place);
                let fits = self.to[operand].format.is_some_and(|own| format.holds(own));
                if fits || node.kind != Kind::Float {
                    operand
                } else {
                    let op = Op::Map(Elementwise::Cast(format));
                    // An imported operator rounds its own result, so its module is the one to name.
                    let is_operator = node.place.is_imported() && node.place.within.is_some();
                    // A gradient is stored before the optimizer reads it.
                    let is_before_update = place.pass == Pass::Update
                        && node.place.pass != Pass::Update
                        && !node.args.is_empty();
                    let is_its_result = (is_operator || is_before_update)
                        && earlier.is_empty()
                        && !node.place.is_in_same_built_in(place);
                    let place = if is_its_result { &node.place } else { place }.clone();
                    let args = smallvec![operand];
                    let cast = Node { op, args, format: Some(format), place, ..node.clone() };
                    let spoils_masks = !format.has_infinity() && !format.saturates();
                    match spoils_masks && node.place.is_imported() {
                        true => self.around_masks(cast),
                        false => self.push(cast),
                    }
                }
            }
        };
        self.cast.insert((id, casts.to_vec()), lowered);
        lowered
    }

    /// `cast` of all but −∞. Each imported operator stores its result, so a mask meets casts that
    /// the model does not have.
    fn around_masks(&mut self, cast: Node) -> NodeId {
        let x = cast.args[0];
        let like =
            |op, args: &[NodeId]| Node { op, args: args.into(), format: None, ..cast.clone() };
        let [hidden, zero] = [f32::NEG_INFINITY, 0.0].map(|number| {
            let literal = like(Op::Literal(Approx::from_f32(Vec::new(), || number)), &[]);
            let number = self.push(Node { dims: smallvec![], ..literal });
            self.push(like(Op::Broadcast, &[number]))
        });
        let comparison = like(Op::Map(Elementwise::Greater), &[x, hidden]);
        let is_shown = self.push(Node { kind: Kind::Bool, ..comparison });
        let shown = self.push(like(Op::Map(Elementwise::Select), &[is_shown, x, zero]));
        let rounded = self.push(Node { args: smallvec![shown], ..cast.clone() });
        let both = like(Op::Map(Elementwise::Select), &[is_shown, rounded, hidden]);
        self.push(Node { format: cast.format, ..both })
    }

    fn push(&mut self, node: Node) -> NodeId {
        self.to.nodes.push(node);
        self.to.nodes.len() - 1
    }
}
