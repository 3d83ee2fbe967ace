//! all-MiniLM-L6-v2, a BERT encoder of sentences, with the names of its checkpoint.

use std::path::Path;

use ulpine::Result;
use ulpine::prelude::*;
use ulpine::shape::Axis;

use crate::blank_embedding;

/// The model on Hugging Face.
pub const NAME: &str = "sentence-transformers/all-MiniLM-L6-v2";
/// The most tokens in a text.
pub const CONTEXT: usize = 512;
const VOCABULARY: usize = 30_522;
const WIDTH: usize = 384;
const HIDDEN: usize = 1536;
const EPSILON: f64 = 1e-12;

ulpine::axis!(pub TokensA);
ulpine::axis!(pub TokensB);

/// The states of the tokens of one text.
type States<T> = Tensor![T; WIDTH];

/// Encodes one text.
#[derive(Model, Init)]
pub struct MiniLm {
    embeddings: Embeddings,
    encoder: Encoder,
}

#[forward]
impl MiniLm {
    /// The last hidden state of each token.
    pub fn forward(&self, ids: Indices![Seq]) -> States<Seq> {
        self.encoder.forward(self.embeddings.forward(ids))
    }
}

impl MiniLm {
    /// Reads the checkpoint. Its pooler takes no part in sentence embeddings.
    pub fn load(path: &Path) -> Result<Self> {
        let mut model = Self::seeded(0);
        Checkpoint::new(path).ignore("pooler.*").ignore("*.position_ids").load(&mut model)?;
        Ok(model)
    }
}

/// Encodes two texts with the same weights.
#[derive(Model)]
pub struct Siamese {
    embeddings: Embeddings,
    encoder: Encoder,
}

impl From<MiniLm> for Siamese {
    fn from(MiniLm { embeddings, encoder }: MiniLm) -> Self {
        Self { embeddings, encoder }
    }
}

#[forward]
impl Siamese {
    /// The last hidden states of both texts.
    pub fn forward(
        &self,
        ids_a: Indices![TokensA],
        ids_b: Indices![TokensB],
    ) -> (States<TokensA>, States<TokensB>) {
        let a = self.encoder.forward(self.embeddings.forward(ids_a));
        let b = self.encoder.forward(self.embeddings.forward(ids_b));
        (a, b)
    }
}

/// 1 − the cosine of the two texts' mean states.
pub fn cosine_distance((a, b): (States<TokensA>, States<TokensB>), _: ()) -> Tensor![] {
    let (a, b) = (a.mean_along::<0>(), b.mean_along::<0>());
    1.0 - (a * b).sum() / (a.square().sum() * b.square().sum()).sqrt()
}

#[derive(Model)]
struct Embeddings {
    word_embeddings: Embedding<VOCABULARY, WIDTH>,
    position_embeddings: Embedding<CONTEXT, WIDTH>,
    token_type_embeddings: Embedding<2, WIDTH>,
    #[model(rename = "LayerNorm")]
    norm: LayerNorm<WIDTH>,
}

impl Init for Embeddings {
    fn init(_: &mut Rng) -> Self {
        Self {
            word_embeddings: blank_embedding(),
            position_embeddings: blank_embedding(),
            token_type_embeddings: blank_embedding(),
            norm: LayerNorm::new(EPSILON),
        }
    }
}

#[forward]
impl Embeddings {
    fn forward<T: Axis>(&self, ids: Indices![T]) -> States<T> {
        let words = self.word_embeddings.forward(ids);
        let positions = self.position_embeddings.forward(Indices::positions(ids.length::<0>()));
        // Every token of a single text is of the first type.
        let first_type = self.token_type_embeddings.weight.tensor().slice::<0, 1>(0).squeeze::<0>();
        self.norm.forward(words + first_type + positions)
    }
}

#[derive(Model, Init)]
struct Encoder {
    layer: [Layer; 6],
}

#[forward]
impl Encoder {
    fn forward<T: Axis>(&self, x: States<T>) -> States<T> {
        self.layer.iter().fold(x, |x, layer| layer.forward(x))
    }
}

#[derive(Model, Init)]
struct Layer {
    #[model(rename = "attention.self")]
    attention: SelfAttention,
    #[model(rename = "attention.output")]
    attention_output: Residual<WIDTH>,
    #[model(rename = "intermediate.dense")]
    intermediate: Linear<WIDTH, HIDDEN>,
    output: Residual<HIDDEN>,
}

#[forward]
impl Layer {
    fn forward<T: Axis>(&self, x: States<T>) -> States<T> {
        let x = self.attention_output.forward(x, self.attention.forward(x));
        self.output.forward(x, self.intermediate.forward(x).gelu())
    }
}

#[derive(Model, Init)]
struct SelfAttention {
    query: Linear<WIDTH, WIDTH>,
    key: Linear<WIDTH, WIDTH>,
    value: Linear<WIDTH, WIDTH>,
    heads: Heads<WIDTH, 12>,
}

#[forward]
impl SelfAttention {
    fn forward<T: Axis>(&self, x: States<T>) -> States<T> {
        let [queries, keys, values] = [&self.query, &self.key, &self.value]
            .map(|projection| self.heads.split(projection.forward(x).unsqueeze::<0>()));
        let attended = scaled_dot_product_attention(queries, keys, values, AttentionMask::none());
        self.heads.merge(attended).squeeze::<0>()
    }
}

/// Projects a branch of `IN` features, adds it to the states, and normalises the sum.
#[derive(Model)]
struct Residual<const IN: usize> {
    dense: Linear<IN, WIDTH>,
    #[model(rename = "LayerNorm")]
    norm: LayerNorm<WIDTH>,
}

impl<const IN: usize> Init for Residual<IN> {
    fn init(rng: &mut Rng) -> Self {
        Self { dense: Linear::init(rng), norm: LayerNorm::new(EPSILON) }
    }
}

#[forward]
impl<const IN: usize> Residual<IN> {
    fn forward<T: Axis>(&self, x: States<T>, branch: Tensor![T; IN]) -> States<T> {
        self.norm.forward(x + self.dense.forward(branch))
    }
}
