//! What a forward pass knows of the step that it is part of, and what it leaves behind.

use std::collections::BTreeMap;

use super::{NodeId, trace};

/// Whether layers such as batch normalisation and dropout are learning or being used.
///
/// The call decides: a training step is traced in [`Mode::Training`], and a prediction in
/// [`Mode::Evaluation`]. So a model cannot be left in the wrong one.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Default)]
pub enum Mode {
    /// Nothing is random, and buffers stay as they are.
    #[default]
    Evaluation,
    /// Dropout drops, batch normalisation uses the batch, and buffers are updated.
    Training,
}

impl Mode {
    /// The mode of the `forward` that is being traced.
    pub fn current() -> Self {
        trace::with(|trace| trace.graph.effects.mode).unwrap_or_default()
    }

    /// Traces `layers` in evaluation mode, whatever the call's is. Gradients flow as usual.
    pub fn evaluating<T>(layers: impl FnOnce() -> T) -> T {
        let outer = Self::current();
        let set = |mode| trace::with(|trace| trace.graph.effects.mode = mode);
        set(Self::Evaluation);
        let result = layers();
        set(outer);
        result
    }
}

#[derive(Clone, Default)]
pub(crate) struct Effects {
    pub mode: Mode,
    /// The number of steps that the optimizer has taken before this one.
    pub step: u64,
    /// The number of random tensors drawn so far.
    pub draws: u64,
    /// Whether the derivative that is being recorded may be differentiated in its turn.
    pub is_nested: bool,
    /// The latest value of each buffer that was updated, by its source.
    pub written: BTreeMap<NodeId, NodeId>,
    /// The source of a counter, each time that it was incremented.
    pub counted: Vec<NodeId>,
}

impl Effects {
    /// The step that is being traced, and the number of its next random tensor.
    pub fn next_draw() -> (u64, u64) {
        let moment = trace::with(|trace| {
            let effects = &mut trace.graph.effects;
            effects.draws += 1;
            (effects.step, effects.draws)
        });
        moment.unwrap_or_default()
    }

    /// Whether the recording is inside a gradient that `forward` asked for.
    pub fn is_nested() -> bool {
        trace::with(|trace| trace.graph.effects.is_nested) == Some(true)
    }

    /// The start of a batch that follows `earlier` others in the same step. Each has draws of its own.
    pub fn after_batches(self, earlier: u64) -> Self {
        Self { draws: earlier << 32, ..self }
    }

    /// The start of the training step that follows `step` others.
    pub fn training(step: u64) -> Self {
        Self { mode: Mode::Training, step, ..Self::default() }
    }
}
