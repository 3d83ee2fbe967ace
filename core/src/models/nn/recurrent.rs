//! The LSTM and the GRU.

use super::cell::{Cell, USUAL_ACTIVATIONS};
use crate::graph::Var;
use crate::graph::trace::Scope;
use crate::models::model::{Init, Param, Rng};
use crate::models::tensor::Tensor;
use crate::shape::{Axis, Size, Times};
use crate::{Model, forward};

/// An [`LstmOf`] whose sizes the compiler knows.
pub type Lstm<const IN: usize, const HIDDEN: usize> = LstmOf<Size<IN>, Size<HIDDEN>>;
/// A [`GruOf`] whose sizes the compiler knows.
pub type Gru<const IN: usize, const HIDDEN: usize> = GruOf<Size<IN>, Size<HIDDEN>>;
/// PyTorch's `LSTM`, with one layer, one direction and `batch_first=True`.
pub type LstmOf<In, Hidden> = Recurrent<In, Hidden, 4>;
/// PyTorch's `GRU`, with one layer, one direction and `batch_first=True`.
pub type GruOf<In, Hidden> = Recurrent<In, Hidden, 3>;

/// An [`LstmOf`] or a [`GruOf`], with PyTorch's names, layout and initialisation.
#[derive(Model, Clone, Debug)]
pub struct Recurrent<In: Axis, Hidden: Axis, const GATES: usize> {
    /// What the input adds to each gate.
    #[model(rename = "weight_ih_l0")]
    pub weight_ih: Param<(Times<Size<GATES>, Hidden>, In)>,
    /// What the hidden state adds to each gate.
    #[model(rename = "weight_hh_l0")]
    pub weight_hh: Param<(Times<Size<GATES>, Hidden>, Hidden)>,
    /// The bias of the first.
    #[model(rename = "bias_ih_l0")]
    pub bias_ih: Param<(Times<Size<GATES>, Hidden>,)>,
    /// The bias of the second.
    #[model(rename = "bias_hh_l0")]
    pub bias_hh: Param<(Times<Size<GATES>, Hidden>,)>,
}

#[diagnostic::do_not_recommend]
impl<In: Axis, Hidden: Axis, const GATES: usize> Init for Recurrent<In, Hidden, GATES> {
    fn init(rng: &mut Rng) -> Self {
        let weight_hh = Param::by_fan_in(rng);
        let limit = weight_hh.fan_in_limit();
        let [bias_ih, bias_hh] = [(); 2].map(|()| Param::uniform(limit, rng));
        Self { weight_ih: Param::uniform(limit, rng), weight_hh, bias_ih, bias_hh }
    }
}

/// An LSTM's hidden state and its memory, which PyTorch calls h and c.
pub type LstmState<B, Hidden> = (Tensor<(B, Hidden)>, Tensor<(B, Hidden)>);

#[forward]
impl<In: Axis, Hidden: Axis> Recurrent<In, Hidden, 4> {
    /// The hidden state after each position, and the last state. With no `state`, it starts from 0.
    #[track_caller]
    pub fn forward<B: Axis, T: Axis>(
        &self,
        x: Tensor<(B, T, In)>,
        state: Option<LstmState<B, Hidden>>,
    ) -> (Tensor<(B, T, Hidden)>, LstmState<B, Hidden>) {
        let _scope = Scope::built_in("lstm", &[]);
        let state = state.map(|(hidden, memory)| [hidden.var, memory.var]);
        let (all, [hidden, memory]) =
            self.unroll(x.var, state, &[0, 3, 1, 2], |own, x, state| own.lstm(x, state));
        (Tensor::new(all), (Tensor::new(hidden), Tensor::new(memory)))
    }
}

#[forward]
impl<In: Axis, Hidden: Axis> Recurrent<In, Hidden, 3> {
    /// The state after each position, and the last one. With no `state`, it starts from 0.
    #[track_caller]
    #[allow(clippy::type_complexity)]
    pub fn forward<B: Axis, T: Axis>(
        &self,
        x: Tensor<(B, T, In)>,
        state: Option<Tensor<(B, Hidden)>>,
    ) -> (Tensor<(B, T, Hidden)>, Tensor<(B, Hidden)>) {
        let _scope = Scope::built_in("gru", &[]);
        let (all, [last]) =
            self.unroll(x.var, state.map(|own| [own.var]), &[1, 0, 2], |own, x, state| {
                own.gru(x, state)
            });
        (Tensor::new(all), Tensor::new(last))
    }
}

impl<In: Axis, Hidden: Axis, const GATES: usize> Recurrent<In, Hidden, GATES> {
    fn unroll<const STATES: usize>(
        &self,
        x: Var,
        state: Option<[Var; STATES]>,
        order: &[usize],
        step: fn(&Cell, Var, &[Var]) -> Vec<Var>,
    ) -> (Var, [Var; STATES]) {
        let (weights, bias) = (self.weight_hh.tensor().var, Some(self.bias_hh.tensor().var));
        let (&[batch, ..], &[_, width]) = (&x.dims()[..], &weights.dims()[..]) else {
            return (Var::DEAD, [Var::DEAD; STATES]);
        };
        let activations = &USUAL_ACTIVATIONS;
        let cell =
            Cell { width, weights, bias, order, activations, peepholes: None, resets_late: true };
        let mut state =
            state.unwrap_or_else(|| [Var::constant(0.0).broadcast(&[batch, width]); STATES]);
        let shares = x.project(self.weight_ih.tensor().var, true) + self.bias_ih.tensor().var;
        let mut hidden = shares.unstack(1);
        for own in &mut hidden {
            let next = step(&cell, *own, &state);
            state.copy_from_slice(&next);
            *own = state[0];
        }
        (Var::stack(&hidden, 1), state)
    }
}
