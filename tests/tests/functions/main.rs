//! Activations, softmax, normalisations, embeddings and losses.

mod bad_input;
mod cases;
mod conventions;
mod enclosures;
mod table;
mod tails;

use ulpine::prelude::*;
use ulpine_tests::formula::Any;

type Function = fn(Any, Any) -> Any;

/// A vector as a batch of one row.
fn as_row<const N: usize>(x: Any) -> Tensor![Batch; N] {
    x.reshape_dyn()
}

/// The cross-entropy of two logits.
fn binary_choice(logits: Any, label: Indices![Batch]) -> Tensor<()> {
    cross_entropy(as_row::<2>(logits), label)
}

/// Both normalisations, side by side.
#[derive(Model, Init)]
struct Norms {
    layer: LayerNorm<4>,
    rms: RmsNorm<4>,
}

#[forward]
impl Norms {
    fn forward(&self, x: Tensor![4]) -> (Tensor![4], Tensor![4]) {
        (self.layer.forward(x), self.rms.forward(x))
    }
}

#[derive(Model, Init)]
struct Lookup {
    table: Embedding<3, 1>,
}

#[forward]
impl Lookup {
    fn forward(&self, tokens: Indices![Batch, Seq]) -> Tensor![Batch, Seq; 1] {
        self.table.forward(tokens)
    }
}
