//! Holds each [`Assertion`] to exact arithmetic, in the layers and the operators that make it. This
//! is the first module that can reach both.

use std::cmp::Ordering::{self, Greater, Less};
use std::sync::Arc;

use super::{Call, ElementType, Held, Operator, Value, allowance, tensors};
use crate::backends::profile::Profile;
use crate::backends::simulate::simulate;
use crate::execution::{Run, Sources, Values};
use crate::files::onnx::attribute::Attribute;
use crate::graph::differentiate::differentiate;
use crate::graph::trace::record;
use crate::graph::{Assertion, Graph, NodeId, Op, Var};
use crate::models::nn::{CrossEntropy, huber};
use crate::models::tensor::{Indices, Tensor};
use crate::numbers::Rng;
use crate::numbers::ball::Known;
use crate::numbers::data::{Approx, Buffer, Data};
use crate::numbers::real::Real;
use crate::shape::Size;

const ROWS: usize = 96;
const WIDTH: usize = 4;
type Rows = Tensor<(Size<ROWS>, Size<WIDTH>)>;

/// Rows of ties, near ties, masks and extremes, alone and among numbers of all sizes.
fn awkward() -> Var {
    let sizes = [0.0, 1e-45, 1e-20, 0.5, 1.0, 64.0, 64.00001, 800.0, 1e30, f32::MAX, f32::INFINITY];
    let special = Vec::from_iter(sizes.into_iter().flat_map(|x| [x, -x]));
    let (mut rng, mut index) = (Rng::new(0), 0);
    Var::literal(Approx::from_f32(vec![ROWS, WIDTH], || {
        let (row, column) = (index / WIDTH, index % WIDTH);
        index += 1;
        let any = special[(rng.uniform(1e6).abs() as usize) % special.len()];
        match row / special.len() {
            0 => special[row],
            1 if column == 0 => special[row % special.len()],
            1 => f32::NEG_INFINITY,
            _ if row % 4 == 0 => 1000.0 + rng.normal(1e-3),
            _ if rng.chance(0.4) => any,
            _ => rng.normal([1e-4, 1.0, 30.0][row % 3]),
        }
    }))
}

/// The graph of `body` and of its gradient, unless it refuses the rows.
fn graph_of(body: &dyn Fn(Var) -> Option<Var>) -> Option<Graph> {
    let mut graph = Graph::default();
    let done = record(&mut graph, &Arc::default(), || {
        let seed = |y: Var| (y.id(), Var::constant(1.0).broadcast(&y.dims()));
        Ok(body(awkward()).map(|y| differentiate(&[seed(y)])))
    });
    done.ok()?.map(|_| graph)
}

/// One label in five is ignored.
fn cross_entropy(x: Rows) -> Var {
    let labels = Buffer::collect(ROWS, (0..ROWS).map(|row| row as i64 % (WIDTH as i64 + 1)));
    let labels = Var::literal(Approx::exact(vec![ROWS], Data::Int(labels.into())));
    let options = CrossEntropy { label_smoothing: 0.0, ignore_index: Some(WIDTH as i64) };
    options.loss(x, Indices::new(labels)).var
}

/// Any further operands are ones.
fn apply(operator: &Operator, x: Var) -> Option<Var> {
    allowance::begin(0);
    let [x, one] = [x.reshape(&[ROWS, 1, WIDTH]), Var::constant(1.0).reshape(&[1])]
        .map(|var| Value::graph(ElementType::F32, var).ok());
    let (x, one, names) = (x?, one?, ["x", "y", "z"].map(String::from));
    let held = [x, one.clone(), one].map(|own| Some(Held::Tensor(own)));
    let held = &held[..operator.inputs.min(held.len())];
    let call = Call {
        opset: 21,
        attributes: &[("num_groups", Attribute::Int(1))],
        inputs: tensors(held),
        held,
        input_names: &names,
        output_names: &names[..1],
        remarks: &Default::default(),
        evaluator: &Default::default(),
    };
    operator.apply(&call, &mut |_, _| Ok(Vec::new())).ok()?.first()?.tensor().ok()?.float().ok()
}

/// Shows `visit` each graph without its composites, and the nodes that had an assertion.
fn for_each_graph(mut visit: impl FnMut(&Run, &[Assertion], &[NodeId])) {
    let layers: [fn(Rows) -> Var; 8] = [
        |x| x.tanh().var,
        |x| x.gelu().var,
        |x| x.sigmoid().var,
        |x| x.softplus().var,
        |x| x.softmax().var,
        |x| x.log_softmax().var,
        |x| huber(x, x * 0.5, 0.25).var,
        cross_entropy,
    ];
    let layers = layers.map(|layer| graph_of(&|x| Some(layer(Tensor::new(x)))).unwrap());
    let operators = super::all().filter_map(|operator| graph_of(&|x| apply(operator, x)));
    for mut graph in layers.into_iter().chain(operators) {
        let (mut assertions, mut nodes) = (Vec::new(), Vec::new());
        for (id, node) in graph.nodes.iter_mut().enumerate() {
            if let Op::Composite(composite) = node.op
                && let Some(assertion) = composite.assertion
            {
                (node.op, node.args) = (Op::Reshape, node.args[..1].into());
                assertions.push(assertion);
                nodes.push(id);
            }
        }
        visit(&Run::new(&graph, &Sources::default(), 256).unwrap(), &assertions, &nodes);
    }
}

/// Some value comes within one f64 of each finite end. So a narrower range would be left, and a new
/// finite end would not be reached.
#[test]
fn exact_values_stay_in_each_asserted_range_and_reach_its_ends() {
    let mut seen = vec![Vec::new(); Assertion::ALL.len()];
    for_each_graph(|run, assertions, nodes| {
        let values = run.watch(&Values::<Real>::default(), nodes, &[], &|_, _, _| {}).unwrap();
        for (&assertion, values) in assertions.iter().zip(values) {
            seen[assertion as usize].extend(values.iter().filter(|x| !x.is_undefined()).cloned());
        }
    });
    for (assertion, values) in Assertion::ALL.iter().zip(seen) {
        assert!(values.len() >= ROWS / 2, "{assertion:?} has only {} values", values.len());
        let any = |side: Ordering, end: f64| {
            values.iter().any(|x| x.compare(&Real::from_f64(end)) == Some(side))
        };
        let Known { low, high } = assertion.range();
        assert!(!any(Less, low) && !any(Greater, high), "{assertion:?} is false");
        assert!(low.is_infinite() || any(Less, low.next_up()), "{assertion:?} stays high");
        assert!(high.is_infinite() || any(Greater, high.next_down()), "{assertion:?} stays low");
    }
}

#[test]
fn computed_values_stay_in_each_confined_range() {
    let mut checked = vec![0; Assertion::ALL.len()];
    for_each_graph(|run, assertions, nodes| {
        for (profile, seed) in
            Profile::shipped().iter().flat_map(|own| [own; 8].into_iter().zip(0..))
        {
            let each = assertions.iter().zip(simulate(run, profile, seed, nodes).unwrap());
            for (&assertion, values) in each.filter(|own| own.0.is_confined()) {
                let Known { low, high } = assertion.range();
                let outside = values.iter().find(|&&x| x < low || x > high);
                assert_eq!(outside, None, "{assertion:?} under {}, seed {seed}", profile.name);
                checked[assertion as usize] += values.iter().filter(|x| !x.is_nan()).count();
            }
        }
    });
    assert!(Assertion::ALL.iter().all(|&own| !own.is_confined() || checked[own as usize] > 0));
}
