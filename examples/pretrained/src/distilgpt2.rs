//! DistilGPT2, a language model of six GPT-2 blocks.

use std::path::Path;

use ulpine::Result;
use ulpine::prelude::*;

use crate::blank_embedding;

/// The model on Hugging Face.
pub const NAME: &str = "distilbert/distilgpt2";
/// The most tokens in a text.
pub const CONTEXT: usize = 1024;
const VOCABULARY: usize = 50_257;
const WIDTH: usize = 768;

/// Pre-norm blocks, with learned positions and an output tied to the token embedding.
#[derive(Model)]
pub struct DistilGpt2 {
    #[model(rename = "wte")]
    tokens: Embedding<VOCABULARY, WIDTH>,
    #[model(rename = "wpe")]
    positions: Embedding<CONTEXT, WIDTH>,
    #[model(rename = "h")]
    blocks: [TransformerBlock<WIDTH, 12, 3072>; 6],
    #[model(rename = "ln_f")]
    norm: LayerNorm<WIDTH>,
}

#[forward]
impl DistilGpt2 {
    /// The logits of the token after each position.
    pub fn forward(&self, ids: Indices![Seq]) -> Tensor![Seq; VOCABULARY] {
        let positions = Indices::positions(ids.length::<0>());
        let mut x = (self.tokens.forward(ids) + self.positions.forward(positions)).unsqueeze::<0>();
        for block in &self.blocks {
            x = block.forward(x, AttentionMask::causal());
        }
        self.norm.forward(x.squeeze::<0>()).matmul_transposed(self.tokens.weight.tensor())
    }
}

impl DistilGpt2 {
    /// Reads the checkpoint, whose linear layers are transposed and whose queries, keys and values
    /// share one.
    pub fn load(path: &Path) -> Result<Self> {
        let mut model = Self {
            tokens: blank_embedding(),
            positions: blank_embedding(),
            blocks: Init::seeded(0),
            norm: LayerNorm::new(1e-5),
        };
        for block in &mut model.blocks {
            block.activation = Activation::GeluTanh;
        }
        Checkpoint::new(path)
            .strip_prefix("transformer.")
            // This is the causal mask.
            .ignore("h.*.attn.bias")
            .transpose("h.*.c_*.weight")
            .split("*.attn.c_attn.*", 0, &["*.attn.q.*", "*.attn.k.*", "*.attn.v.*"])
            .rename("*.attn.c_proj.*", "*.attn.out.*")
            .rename("*.mlp.c_fc.*", "*.linear1.*")
            .rename("*.mlp.c_proj.*", "*.linear2.*")
            .rename("h.*.ln_*", "h.*.norm*")
            .tie("lm_head.weight", "wte.weight")
            .load(&mut model)?;
        Ok(model)
    }
}
