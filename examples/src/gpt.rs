//! A small GPT that reads characters.

use ulpine::prelude::*;

/// The printable ASCII characters, and the newline.
pub const VOCABULARY: usize = 96;
/// The most characters that the model reads at once.
pub const CONTEXT: usize = 64;
const WIDTH: usize = 128;

/// Two pre-norm blocks, with learned positions and an output tied to the token embedding.
#[derive(Model, Clone)]
pub struct Gpt {
    pub tokens: Embedding<VOCABULARY, WIDTH>,
    pub positions: Embedding<CONTEXT, WIDTH>,
    pub blocks: [TransformerBlock<WIDTH, 4, 512>; 2],
    pub norm: LayerNorm<WIDTH>,
}

impl Init for Gpt {
    fn init(rng: &mut Rng) -> Self {
        // The tied output would turn embeddings of the usual size into very confident logits.
        Self {
            tokens: Embedding { weight: Param::from_fn(|| rng.normal(0.05)) },
            positions: Embedding { weight: Param::from_fn(|| rng.normal(0.05)) },
            blocks: Init::init(rng),
            norm: Init::init(rng),
        }
    }
}

#[forward]
impl Gpt {
    /// The logits of the character after each position.
    pub fn forward(&self, ids: Indices![Batch, Seq]) -> Tensor![Batch, Seq; VOCABULARY] {
        let positions = Indices::positions(ids.length::<1>());
        let mut x = self.tokens.forward(ids) + self.positions.forward(positions);
        for block in &self.blocks {
            x = block.forward(x, AttentionMask::causal());
        }
        self.norm.forward(x).matmul_transposed(self.tokens.weight.tensor())
    }
}
