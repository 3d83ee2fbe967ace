//! The operations that random programs are made of. A new one is a line here, and a line of the
//! same name in `oracles/pytorch/make_fixtures.py`.

use ulpine::prelude::*;

use crate::network::{Network, Rows};

/// A name, and a function of the model's parameters and two earlier values.
pub type Operation = (&'static str, fn(&Network, Rows, Rows) -> Rows);

/// The operations that are undefined for some finite operands.
pub const PARTIAL: &[&str] = &["div", "sqrt", "ln"];

/// The arithmetic and the elementary functions of tensors; a test binary may add layers and casts.
/// Those with a domain also appear guarded, as models use them.
pub const OPERATIONS: &[Operation] = &[
    ("neg", |_, a, _| -a),
    ("add", |_, a, b| a + b),
    ("sub", |_, a, b| a - b),
    ("mul", |_, a, b| a * b),
    ("div", |_, a, b| a / b),
    ("div_guarded", |_, a, b| a / (b.square() + 0.001)),
    ("square", |_, a, _| a.square()),
    ("sqrt", |_, a, _| a.sqrt()),
    ("sqrt_guarded", |_, a, _| (a * a + 1e-5).sqrt()),
    ("exp", |_, a, _| a.exp()),
    ("exp_guarded", |_, a, _| (-a.square()).exp()),
    ("ln", |_, a, _| a.ln()),
    ("ln_guarded", |_, a, _| (a.relu() + 0.5).ln()),
    ("abs", |_, a, _| a.abs()),
    ("exp_m1", |_, a, _| a.exp_m1()),
    ("tanh", |_, a, _| a.tanh()),
    ("erf", |_, a, _| a.erf()),
    ("erfc", |_, a, _| a.erfc()),
    ("sin", |_, a, _| a.sin()),
    ("cos", |_, a, _| a.cos()),
    ("atan", |_, a, _| a.atan()),
    ("asin", |_, a, _| (a.tanh() * 0.75).asin()),
    ("acos", |_, a, _| (a.tanh() * 0.75).acos()),
    ("atan2", |_, a, b| a.atan2(b)),
    ("ln_1p", |_, a, _| a.abs().ln_1p()),
    ("relu", |_, a, _| a.relu()),
    ("relu_of_difference", |_, a, b| (a - b).relu()),
    ("maximum", |_, a, b| a.maximum(b)),
    ("maximum_with_row", |net, a, _| net.row.tensor().maximum(a)),
    ("maximum_with_constant", |_, a, _| a.maximum(Tensor::constant(0.5))),
    ("constants", |_, a, b| (1.0 - a) * 0.1 + 3.0 * b / 7.0),
    ("constant_expression", |_, a, _| a * (1.0 - Constant::from(0.999).powi(3)).sqrt()),
    ("reciprocal", |_, a, _| 2.0 / (1.0 + a.square())),
    ("add_row", |net, a, _| a + net.row.tensor()),
    ("mul_row", |net, a, _| net.row.tensor() * a),
    ("scale", |net, a, _| a * net.scale.tensor()),
    ("expand", |net, a, _| a - net.scale.tensor().expand::<0, 3>()),
    ("matmul", |net, a, _| a.matmul(net.weight.tensor())),
    ("matmul_transposed", |net, a, _| a.matmul(net.weight.tensor().transpose())),
    ("gram", |_, a, b| a.matmul(b.transpose()).matmul(a)),
    ("linear", |net, a, _| net.layer.forward(a)),
    ("sum", |_, a, b| b + a.sum()),
    ("mean", |_, a, _| a - a.mean()),
    ("sum_last", |_, a, b| b * a.sum_last().reshape::<Tensor![Batch; 1]>()),
    ("outer", |net, a, _| {
        (a.reshape::<Tensor![Batch; 3, 1]>() * net.weight.tensor()).sum_along::<2>()
    }),
    ("flatten", |_, a, b| a.reshape::<Tensor![Batch; 1, 3]>().flatten() + b),
    ("detach", |_, a, b| a.detach() * b + a),
    ("named", |_, a, b| a.named("value") - b),
];
