//! The integers that a computed integer lies between, as far as the graph alone shows.

use std::collections::HashMap;

use super::{Elementwise, Expression, Graph, NodeId, Op, Reduction, Var, trace};

type Extent = [f64; 2];

const ANY: Extent = [f64::NEG_INFINITY, f64::INFINITY];

/// The walk gives up on what lies deeper, or after so many nodes.
const MAX_DEPTH: usize = 512;
const MAX_VISITED: usize = 1 << 12;

/// A sum or a product of two integers is exact in f64 if it comes out below this.
const EXACT: f64 = (1_u64 << 53) as f64;

impl Var {
    /// These integers where they lie from `low` to `high`, and undefined elsewhere.
    #[track_caller]
    pub(crate) fn confined(self, [low, high]: [i128; 2]) -> Self {
        let [least, most] = self.extent();
        if least.is_finite() && most.is_finite() && low <= least as i128 && most as i128 <= high {
            return self;
        }
        // The limits of a type are powers of two here, and so are exact.
        let [low, past] = [low, high + 1].map(|limit| Self::number(limit as f64).whole());
        // A NaN to select would refuse a certificate for any box.
        (self / low.greater(self).select(0.0, past.greater(self))).whole()
    }

    /// Every exact element that is defined lies between these.
    pub(crate) fn extent(self) -> Extent {
        let id = self.id();
        trace::with(|trace| extent(&trace.graph, id, 0, &mut HashMap::new())).unwrap_or(ANY)
    }
}

fn extent(graph: &Graph, id: NodeId, depth: usize, seen: &mut HashMap<NodeId, Extent>) -> Extent {
    if let Some(&known) = seen.get(&id) {
        return known;
    }
    if depth > MAX_DEPTH || seen.len() > MAX_VISITED {
        return ANY;
    }
    let node = &graph[id];
    let mut of = |arg: usize| extent(graph, node.args[arg], depth + 1, seen);
    let [low, high] = match &node.op {
        Op::Literal(values) if values.error.is_none() => {
            hull((0..values.data.len()).map(|at| values.data.at(at)))
        }
        Op::Constant(index) => match *graph.constants[*index].expression() {
            // Below 2^53, no integer lies between an f64 and its decimal.
            Expression::Decimal(x) => [x, x],
            _ => ANY,
        },
        _ if node.is_view() => of(0),
        Op::Gather | Op::Reduce(Reduction::Peak, _) => of(0),
        Op::Window(_) | Op::Concat(_) => hull((0..node.args.len()).flat_map(of)),
        Op::Reduce(Reduction::Sum, _) => {
            product(of(0), [(graph[node.args[0]].len() / node.len()) as f64; 2])
        }
        Op::MatMul([transposes, _]) => {
            let left = &graph[node.args[0]].dims;
            let terms = left[left.len() - 1 - usize::from(*transposes)];
            product(product(of(0), of(1)), [terms as f64; 2])
        }
        Op::Map(op) => match op {
            Elementwise::Greater => [0.0, 1.0],
            Elementwise::Select => hull([of(1), of(2)].concat()),
            // The ends are integers, which these keep.
            Elementwise::Cast(_) | Elementwise::Floor | Elementwise::RoundEven => of(0),
            Elementwise::Neg => negated(of(0)),
            Elementwise::Abs => [0.0, hull(of(0).map(f64::abs))[1]],
            Elementwise::Max => pairwise(of(0), of(1), f64::max),
            Elementwise::Add => pairwise(of(0), of(1), |a, b| a + b),
            Elementwise::Sub => pairwise(of(0), negated(of(1)), |a, b| a + b),
            Elementwise::Mul => product(of(0), of(1)),
            _ => ANY,
        },
        _ => ANY,
    };
    let exact = |end: f64, otherwise| if end.abs() < EXACT { end } else { otherwise };
    let own = [exact(low.floor(), ANY[0]), exact(high.ceil(), ANY[1])];
    seen.insert(id, own);
    own
}

/// It passes over a NaN, which is undefined.
fn hull(all: impl IntoIterator<Item = f64>) -> Extent {
    all.into_iter().fold([ANY[1], ANY[0]], |[low, high], x| [low.min(x), high.max(x)])
}

fn negated([low, high]: Extent) -> Extent {
    [-high, -low]
}

fn pairwise(a: Extent, b: Extent, rising: fn(f64, f64) -> f64) -> Extent {
    [rising(a[0], b[0]), rising(a[1], b[1])]
}

fn product(a: Extent, b: Extent) -> Extent {
    if a.iter().chain(&b).any(|end| end.is_infinite()) {
        return ANY;
    }
    hull([a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]])
}
