//! Activations, each in a form that keeps its relative accuracy in the tails.
//!
//! The smooth ones are expanded with |x| and comparisons, so each brings its own derivative.

use super::refuse;
use crate::graph::primitive::operands;
use crate::graph::trace::Scope;
use crate::graph::{Assertion, Composite, Constant, Effects, Elementwise, Function, Role, Var};
use crate::models::tensor::Tensor;
use crate::shape::Shape;

impl<S: Shape> Tensor<S> {
    /// σ(x) = 1 / (1 + e⁻ˣ).
    #[track_caller]
    pub fn sigmoid(self) -> Self {
        Self::new(sigmoid(self.var))
    }

    /// x σ(x).
    #[track_caller]
    pub fn silu(self) -> Self {
        let _scope = Scope::built_in("silu", &[]);
        Self::new(self.var * sigmoid(self.var))
    }

    /// ln(1 + eˣ). It does not overflow, and has no threshold above which it is x.
    #[track_caller]
    pub fn softplus(self) -> Self {
        Self::new(softplus(self.var))
    }

    /// x Φ(x), where Φ is the normal distribution function.
    #[track_caller]
    pub fn gelu(self) -> Self {
        Self::new(gelu(self.var))
    }

    /// x/2 · (1 + tanh(√(2/π) (x + 0.044715 x³))), the approximation of GELU that GPT-2 uses.
    #[track_caller]
    pub fn gelu_tanh(self) -> Self {
        Self::new(gelu_tanh(self.var))
    }

    /// x where it is positive, and `slope` · x elsewhere. Its slope at 0 is `slope`.
    #[track_caller]
    pub fn leaky_relu(self, slope: f64) -> Self {
        static LEAKY_RELU: Composite = Composite::PLAIN.derived_by(|saved, g| {
            let [x, slope] = operands(saved);
            x.mark_kink();
            vec![Some(x.greater(0.0).select(g, g * slope))]
        });
        let _scope = Scope::built_in("leaky_relu", &[]);
        if !slope.is_finite() {
            return Self::new(refuse("`slope`", slope, "finite"));
        }
        let (x, slope) = (self.var, Var::constant(slope));
        Self::new(x.greater(0.0).select_seamless(x, x * slope).composite(&LEAKY_RELU, &[x, slope]))
    }

    /// The nearest number between `low` and `high`, which may be infinite. Its slope at either
    /// limit is 0.
    #[track_caller]
    pub fn clamp(self, low: f64, high: f64) -> Self {
        static CLAMP: Composite = Composite::PLAIN.derived_by(|saved, g| {
            let [x, low, high] = operands(saved);
            (x - low).mark_kink();
            (x - high).mark_kink();
            vec![Some(x.greater(low).select(high.greater(x).select(g, 0.0), 0.0))]
        });
        let _scope = Scope::built_in("clamp", &[]);
        if low.is_nan() || high.is_nan() || low > high {
            return Self::new(Var::fail(format!("no number is at least {low} and at most {high}")));
        }
        let (x, low, high) = (self.var, Var::constant(low), Var::constant(high));
        Self::new(between(x, low, high).composite(&CLAMP, &[x, low, high]))
    }
}

#[track_caller]
pub(crate) fn softplus(x: Var) -> Var {
    static SOFTPLUS: Composite =
        Composite::asserting(Assertion::Softplus).derived_by(|saved, g| {
            let [x, decay] = operands(saved);
            vec![Some(g * logistic(x, decay))]
        });
    let _scope = Scope::built_in("softplus", &[]);
    let decay = decay(x);
    let y = x.apply(Elementwise::Relu) + decay.apply(Elementwise::Ln1p);
    let y = y.playing(Role::Approximated(Function::Softplus), &[]);
    y.composite(&SOFTPLUS, &[x, decay])
}

#[track_caller]
pub(crate) fn gelu(x: Var) -> Var {
    static GELU: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [x, share] = operands(saved);
        let bell = (x * (x * -0.5)).asserting(Assertion::BellExponent).apply(Elementwise::Exp);
        let density = bell * Var::constant(1.0 / (2.0 * Constant::pi()).sqrt());
        vec![Some(g * (share + x * density))]
    });
    let _scope = Scope::built_in("gelu", &[]);
    // 1 + erf would cancel for negative x.
    let share = (x * Var::constant(-Constant::from(0.5).sqrt())).apply(Elementwise::Erfc) * 0.5;
    let share = share.playing(Role::Approximated(Function::NormalCdf), &[]);
    (x * share).composite(&GELU, &[x, share])
}

#[track_caller]
pub(crate) fn gelu_tanh(x: Var) -> Var {
    /// √(8/π) (1 + 0.044715 `times` x²).
    fn quadratic(square: Var, times: f64) -> Var {
        let scale = (8.0 / Constant::pi()).sqrt();
        square * Var::constant(&scale * 0.044715 * times) + Var::constant(scale)
    }
    static GELU_TANH: Composite = Composite::PLAIN.derived_by(|saved, g| {
        let [x, square, decay, share] = operands(saved);
        // Only a derivative of this needs the whole argument of σ.
        let u = Effects::is_nested().then(|| x * quadratic(square, 1.0));
        let (u, share) = u.map_or((x, share), |u| (u, logistic(u, decay)));
        vec![Some(g * (share + x * logistic_slope(u, decay) * quadratic(square, 3.0)))]
    });
    let _scope = Scope::built_in("gelu_tanh", &[]);
    let square = x.apply(Elementwise::Square);
    // (1 + tanh u) / 2 would cancel for negative u. It is σ(2u), and u has the sign of x.
    let decay = decay(x * quadratic(square, 1.0));
    let share = logistic(x, decay);
    (x * share).composite(&GELU_TANH, &[x, square, decay, share])
}

#[track_caller]
pub(crate) fn sigmoid(x: Var) -> Var {
    static SIGMOID: Composite = Composite::asserting(Assertion::Sigmoid).derived_by(|saved, g| {
        let [x, decay] = operands(saved);
        let gradient = g * logistic_slope(x, decay);
        vec![Some(gradient.playing(Role::Approximated(Function::SigmoidGradient), &[]))]
    });
    let _scope = Scope::built_in("sigmoid", &[]);
    let decay = decay(x);
    logistic(x, decay).composite(&SIGMOID, &[x, decay])
}

/// exp(−|x|), which cannot overflow.
pub(super) fn decay(x: Var) -> Var {
    (-x.apply(Elementwise::Abs)).apply(Elementwise::Exp)
}

/// σ(x), from the sign of `x` and its [`decay`]. The two sides meet at 0.
pub(super) fn logistic(x: Var, decay: Var) -> Var {
    let y = x.greater(0.0).select_seamless(1.0, decay) / (decay + 1.0);
    y.playing(Role::Approximated(Function::Sigmoid), &[])
        .smooth_in(x, |x, g| vec![Some(g * logistic_slope(x[0], self::decay(x[0])))])
}

/// σ′(x), from the [`decay`] of x. σ (1 − σ) would cancel for positive x.
fn logistic_slope(x: Var, decay: Var) -> Var {
    let slope = decay / (decay + 1.0).apply(Elementwise::Square);
    slope.playing(Role::Approximated(Function::SigmoidSlope), &[]).smooth_in(x, |x, g| {
        let bend = (x[0] * -0.5).apply(Elementwise::Tanh);
        vec![Some(g * logistic_slope(x[0], self::decay(x[0])) * bend)]
    })
}

/// max(min(`x`, `high`), `low`).
pub(super) fn between(x: Var, low: Var, high: Var) -> Var {
    Var::map(Elementwise::Max, [-Var::map(Elementwise::Max, [-x, -high]), low])
}
