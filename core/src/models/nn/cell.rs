//! One step of a recurrent layer, for the typed layers and for ONNX's.

use super::activation::sigmoid;
use crate::graph::{Elementwise, Var};

pub(crate) type Activate = fn(Var) -> Var;

/// For the gates, for the new state, and for what an LSTM gives out.
pub(crate) const USUAL_ACTIVATIONS: [Activate; 3] = [sigmoid, tanh, tanh];

pub(crate) fn tanh(x: Var) -> Var {
    x.apply(Elementwise::Tanh)
}

/// What one direction of a layer applies to its state.
pub(crate) struct Cell<'a> {
    pub width: usize,
    /// The recurrent weights and bias of all gates.
    pub weights: Var,
    pub bias: Option<Var>,
    /// Where each gate lies among those. An LSTM's are input, output, forget and new. A GRU's are
    /// update, reset and new.
    pub order: &'a [usize],
    pub activations: &'a [Activate],
    /// An LSTM's weights of its memory in the first three gates.
    pub peepholes: Option<Var>,
    /// Whether a GRU resets the product of its state, and not the state itself.
    pub resets_late: bool,
}

/// Each step takes the input's share of all gates and the last states, of which the hidden one is
/// the first, and gives the next states.
impl Cell<'_> {
    pub fn plain(&self, x: Var, state: &[Var]) -> Vec<Var> {
        vec![self.activations[0](x + self.recurrent(state[0]))]
    }

    pub fn gru(&self, x: Var, state: &[Var]) -> Vec<Var> {
        let (hidden, own) = (state[0], self.recurrent(state[0]));
        let [keep, reset] =
            [0, 1].map(|k| self.activations[0](self.gate(x, k) + self.gate(own, k)));
        let recalled = match self.resets_late {
            true => reset * self.gate(own, 2),
            false => self.gate(self.recurrent(reset * hidden), 2),
        };
        let new = self.activations[1](self.gate(x, 2) + recalled);
        vec![(Var::constant(1.0) - keep) * new + keep * hidden]
    }

    pub fn lstm(&self, x: Var, state: &[Var]) -> Vec<Var> {
        let all = x + self.recurrent(state[0]);
        let gate = |k: usize, memory: Var| {
            let own = self.gate(all, k);
            self.activations[0](self.peepholes.map_or(own, |by| own + self.gate(by, k) * memory))
        };
        let (admit, keep) = (gate(0, state[1]), gate(2, state[1]));
        let memory = keep * state[1] + admit * self.activations[1](self.gate(all, 3));
        vec![gate(1, memory) * self.activations[2](memory), memory]
    }

    /// What `hidden` adds to all gates.
    fn recurrent(&self, hidden: Var) -> Var {
        let product = hidden.matmul(self.weights, [false, true]);
        self.bias.map_or(product, |bias| product + bias)
    }

    fn gate(&self, all: Var, gate: usize) -> Var {
        let start = self.order[gate] * self.width;
        all.slice(all.last_axis().start, start..start + self.width)
    }
}
