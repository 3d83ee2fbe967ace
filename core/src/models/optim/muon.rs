//! Muon, which steps along a nearly orthogonal matrix.

use super::contract::POSITIVE;
use super::{Contract, Slot, Update, check_range};
use crate::graph::{Constant, Var};
use crate::models::tensor::Tensor;
use crate::numbers::float::BinaryFormat;
use crate::shape::Dyn;
use crate::support::error::Result;

/// PyTorch's Muon, with its defaults and its name for the state.
///
/// It updates only matrices, so give it to [a group](super::Optimizer::with_group).
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Muon {
    /// The learning rate; 0.001 by default.
    pub rate: f64,
    /// Each step takes `rate` times this share off the parameter; 0.1 by default.
    pub weight_decay: f64,
    /// The decay of the gradients' average; 0.95 by default.
    pub momentum: f64,
    /// Whether the step looks ahead, as Nesterov's does; true by default.
    pub nesterov: bool,
    /// The a, b and c of X ← aX + (bG + cG²)X, where G = XXᵀ; 3.4445, −4.775 and 2.0315 by default.
    pub ns_coefficients: (f64, f64, f64),
    /// How often that Newton–Schulz iteration is applied; 5 by default.
    pub ns_steps: u32,
    /// What the iteration's matrices are rounded to; bf16 by default, as in PyTorch. With `None`
    /// they have the format of the rest of the update.
    pub ns_format: Option<BinaryFormat>,
    /// The least norm that the matrix is divided by; 1e-7 by default.
    pub epsilon: f64,
    /// How the rate depends on the matrix's shape.
    pub adjust_rate: MuonRate,
}

/// A factor on Muon's rate for a matrix of A rows and B columns: PyTorch's `adjust_lr_fn`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Debug)]
pub enum MuonRate {
    /// √max(1, A / B).
    #[default]
    Original,
    /// 0.2 √max(A, B), with which AdamW's rate and weight decay can be kept.
    MatchRmsAdamW,
    /// √(A / B).
    SpectralUnclamped,
}

impl Default for Muon {
    fn default() -> Self {
        Self {
            rate: 1e-3,
            weight_decay: 0.1,
            momentum: 0.95,
            nesterov: true,
            ns_coefficients: (3.4445, -4.775, 2.0315),
            ns_steps: 5,
            ns_format: Some(BinaryFormat::BF16),
            epsilon: 1e-7,
            adjust_rate: MuonRate::Original,
        }
    }
}

impl Contract for Muon {
    fn name(&self) -> &str {
        "Muon"
    }

    fn check(&self) -> Result<()> {
        let (a, b, c) = self.ns_coefficients;
        check_range("rate", self.rate, 0.0..)?;
        check_range("weight_decay", self.weight_decay, 0.0..)?;
        check_range("momentum", self.momentum, 0.0..)?;
        [a, b, c].into_iter().try_for_each(|own| check_range("ns_coefficients", own, ..))?;
        check_range("ns_steps", self.ns_steps.into(), 0.0..100.0)?;
        check_range("epsilon", self.epsilon, POSITIVE)
    }

    fn slots(&self) -> Vec<Slot> {
        vec![Slot::new("momentum_buffer")]
    }

    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        let shape = step.shape();
        let [rows, columns] = shape[..] else {
            let advice = "put it in a group with another rule";
            let problem = format!("Muon updates only matrices, but this has shape {shape:?}");
            return Tensor::new(Var::fail(format!("{problem}: {advice}")));
        };
        let fresh = step.grad * (1.0 - Constant::from(self.momentum));
        let buffer = step.state("momentum_buffer") * self.momentum + fresh;
        step.set_state("momentum_buffer", buffer);
        let ahead = if self.nesterov { buffer * self.momentum + fresh } else { buffer };
        // The smaller of the two Gram matrices is the cheaper one.
        let direction = match rows > columns {
            true => self.orthogonalised(ahead.transpose()).transpose(),
            false => self.orthogonalised(ahead),
        };
        let rate = step.rate(self.rate);
        let descent = direction * (&rate * self.adjust_rate.factor(rows as f64, columns as f64));
        step.param - (descent + step.param * (rate * self.weight_decay))
    }
}

impl Muon {
    /// A matrix with the singular vectors of `x`, and singular values near 1.
    fn orthogonalised(&self, x: Tensor<Dyn>) -> Tensor<Dyn> {
        let (a, b, c) = self.ns_coefficients;
        let stored = |x: Tensor<Dyn>| self.ns_format.map_or(x, |format| x.cast(format));
        let x = stored(x);
        let norm = x.square().sum().sqrt().maximum(Tensor::constant(self.epsilon));
        (0..self.ns_steps).fold(stored(x / stored(norm.reshape_dyn())), |x, _| {
            let gram = stored(x.matmul_transposed(x));
            let polynomial = stored(gram * b + gram.matmul(gram) * c);
            stored(x * a + polynomial.matmul(x))
        })
    }
}

impl MuonRate {
    fn factor(self, rows: f64, columns: f64) -> Constant {
        match self {
            Self::Original => (Constant::from(rows.max(columns)) / columns).sqrt(),
            Self::MatchRmsAdamW => Constant::from(rows.max(columns)).sqrt() * 0.2,
            Self::SpectralUnclamped => (Constant::from(rows) / columns).sqrt(),
        }
    }
}
