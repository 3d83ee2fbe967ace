//! Activations. Each is the library's own wherever that means the same.

use super::Takes::{Float, Word};
use super::arithmetic::{at_least, at_most, each_float, signed};
use super::{Call, Operator, Outcome, Value, op};
use crate::graph::Elementwise::{Abs, Exp, ExpM1, Relu, Square, Tanh};
use crate::graph::primitive::operands;
use crate::graph::{Assertion, Composite, Var};
use crate::models::nn::activation::{gelu, gelu_tanh, sigmoid, softplus};

pub(super) const OPERATORS: &[Operator] = &[
    op("Relu", 1, |c| signed(c.input(0)?, |x| x.max(0), |x| x.apply(Relu))),
    op("LeakyRelu", 1, |c| each(c, |x| leaky(x, c.number("alpha", 0.01)))).with(ALPHA),
    op("PRelu", 2, prelu),
    op("Elu", 1, |c| each(c, |x| elu(x, c.number("alpha", 1.0)))).with(ALPHA),
    op("Selu", 1, selu).with(&[Float("alpha"), Float("gamma")]),
    op("Celu", 1, celu).with(ALPHA),
    op("ThresholdedRelu", 1, |c| each(c, |x| x.greater(c.number("alpha", 1.0)).select(x, 0.0)))
        .with(ALPHA),
    op("Shrink", 1, shrink).with(&[Float("bias"), Float("lambd")]).partly_f32(),
    op("Sigmoid", 1, |c| each(c, sigmoid)),
    op("Swish", 1, |c| each(c, |x| x * sigmoid(x * c.number("alpha", 1.0)))).with(ALPHA),
    op("HardSigmoid", 1, |c| {
        each(c, |x| saturate(x * c.number("alpha", 0.2) + c.number("beta", 0.5)))
    })
    .with(&[Float("alpha"), Float("beta")]),
    op("HardSwish", 1, |c| each(c, |x| x * saturate(x / 6.0 + 0.5))).partly_f32(),
    op("Softplus", 1, |c| each(c, softplus)),
    op("Mish", 1, |c| each(c, |x| x * softplus(x).apply(Tanh))),
    op("Softsign", 1, |c| each(c, softsign)),
    op("Gelu", 1, |c| {
        each(c, if c.text("approximate") == Some("tanh") { gelu_tanh } else { gelu })
    })
    .with(&[Word("approximate", &["none", "tanh"])])
    .partly_f32(),
];

const ALPHA: &[super::Takes] = &[Float("alpha")];

fn each(call: &Call, function: impl FnOnce(Var) -> Var) -> Outcome<Value> {
    each_float(call.input(0)?, function)
}

/// `x` where it is positive, and elsewhere `below`, which is 0 at 0.
fn rectify(x: Var, below: impl FnOnce(Var) -> Var) -> Var {
    let is_positive = x.greater(0.0);
    // `below` never sees a positive number, where its slope could overflow.
    is_positive.select_seamless(x, below(is_positive.select_seamless(0.0, x)))
}

/// For a derivative: where `x` is positive, and `x` elsewhere. The backward pass makes its own
/// comparison, since only there does the judge accept every subgradient at a tie.
fn sides_of_kink(x: Var) -> (Var, Var) {
    x.mark_kink();
    let is_positive = x.greater(0.0);
    (is_positive, is_positive.select_seamless(0.0, x))
}

fn leaky(x: Var, slope: Var) -> Var {
    static LEAKY: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [x, slope] = operands(saved);
        let (is_positive, below) = sides_of_kink(x);
        vec![Some(is_positive.select(g, g * slope)), Some(g * below)]
    });
    let slope = slope.broadcast(&x.dims());
    rectify(x, |x| x * slope).composite(&LEAKY, &[x, slope])
}

fn prelu(call: &Call) -> Outcome<Value> {
    let x = call.input(0)?;
    x.expect_like(call.input(1)?)?;
    let slope = call.input(1)?.broadcast(&x.dims)?.float()?;
    each(call, |x| leaky(x, slope))
}

fn elu(x: Var, alpha: Var) -> Var {
    static ELU: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [x, alpha] = operands(saved);
        let (is_positive, below) = sides_of_kink(x);
        vec![Some(is_positive.select(g, g * alpha * below.apply(Exp)))]
    });
    rectify(x, |x| x.apply(ExpM1) * alpha).composite(&ELU, &[x, alpha])
}

fn selu(call: &Call) -> Outcome<Value> {
    each(call, |x| elu(x, call.number("alpha", 1.673_263_2)) * call.number("gamma", 1.050_701))
}

fn celu(call: &Call) -> Outcome<Value> {
    let alpha = call.number("alpha", 1.0);
    each(call, |x| rectify(x, |x| (x / alpha).apply(ExpM1) * alpha))
}

fn shrink(call: &Call) -> Outcome<Value> {
    let (bias, limit) = (call.number("bias", 0.0), call.number("lambd", 0.5));
    each(call, |x| (-limit).greater(x).select(x + bias, x.greater(limit).select(x - bias, 0.0)))
}

fn saturate(x: Var) -> Var {
    at_least(at_most(x, Var::constant(1.0)), Var::constant(0.0))
}

/// x / (1 + |x|), which is smooth at 0.
fn softsign(x: Var) -> Var {
    static SOFTSIGN: Composite =
        Composite::asserting(Assertion::Softsign).derived_by(|saved, g| {
            let [_, size] = operands(saved);
            vec![Some(g / size.apply(Square))]
        });
    let size = x.apply(Abs) + 1.0;
    (x / size).composite(&SOFTSIGN, &[x, size])
}
