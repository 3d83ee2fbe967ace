//! A Llama of any size, such as SmolLM2, with a cache of keys and values.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use ulpine::ndarray::Array5;
use ulpine::prelude::*;

use crate::blank_embedding;

ulpine::axis!(pub Vocabulary);
ulpine::axis!(pub Layers);
ulpine::axis!(pub KvHeads);
ulpine::axis!(pub Head);
ulpine::axis!(QHeads);
ulpine::axis!(Hidden);
ulpine::axis!(Inner);

type States = Tensor![Batch, Seq, Hidden];
type Seen = Plus<Past, Seq>;
/// The keys or the values at the positions `P`, in one layer and in all.
type Kept<P> = Tensor![Batch, KvHeads, P, Head];
type Cache<P> = Tensor![Layers, Batch, KvHeads, P, Head];

/// What the model reads of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    rms_norm_eps: f64,
    rope_theta: f64,
    rope_scaling: Option<serde_json::Value>,
    tie_word_embeddings: bool,
    /// The most tokens in a text.
    pub max_position_embeddings: usize,
}

impl Config {
    /// Reads `config.json`.
    pub fn load(path: &Path) -> Result<Self> {
        let own: Self = serde_json::from_slice(&std::fs::read(path)?)
            .with_context(|| format!("{path:?} does not describe a Llama"))?;
        ensure!(
            own.rope_scaling.is_none(),
            "{path:?} has a `rope_scaling`, which this example lacks"
        );
        Ok(own)
    }

    /// Keys or values for a text that has no tokens yet.
    pub fn empty_cache(&self) -> Array5<f32> {
        Array5::zeros((self.num_hidden_layers, 1, self.num_key_value_heads, 0, self.head_size()))
    }

    fn head_size(&self) -> usize {
        self.hidden_size.checked_div(self.num_attention_heads).unwrap_or(0)
    }
}

#[derive(Model, Init)]
struct Attention {
    q_proj: LinearNoBiasOf<Hidden, Times<QHeads, Head>>,
    k_proj: LinearNoBiasOf<Hidden, Times<KvHeads, Head>>,
    v_proj: LinearNoBiasOf<Hidden, Times<KvHeads, Head>>,
    o_proj: LinearNoBiasOf<Times<QHeads, Head>, Hidden>,
}

#[forward]
impl Attention {
    fn forward(&self, x: States, past: [Kept<Past>; 2], base: f64) -> (States, [Kept<Seen>; 2]) {
        let start = past[0].length::<2>().get();
        let queries = self.q_proj.forward(x).split_heads().rotary(base, start as u32);
        let keys = self.k_proj.forward(x).split_heads().rotary(base, start as u32);
        let keys = past[0].append(Along::<2>, keys);
        let values = past[1].append(Along::<2>, self.v_proj.forward(x).split_heads());
        let y = grouped_query_attention(queries, keys, values, AttentionMask::causal_from(start));
        (self.o_proj.forward(y.merge_heads()), [keys, values])
    }
}

#[derive(Model, Init)]
struct Mlp {
    gate_proj: LinearNoBiasOf<Hidden, Inner>,
    up_proj: LinearNoBiasOf<Hidden, Inner>,
    down_proj: LinearNoBiasOf<Inner, Hidden>,
}

#[forward]
impl Mlp {
    fn forward(&self, x: States) -> States {
        self.down_proj.forward(self.gate_proj.forward(x).silu() * self.up_proj.forward(x))
    }
}

#[derive(Model)]
struct Block {
    input_layernorm: RmsNormOf<Hidden>,
    self_attn: Attention,
    post_attention_layernorm: RmsNormOf<Hidden>,
    mlp: Mlp,
}

/// Its fields have the names that transformers gives them.
#[derive(Model)]
pub struct Llama {
    embed_tokens: EmbeddingOf<Vocabulary, Hidden>,
    layers: Vec<Block>,
    norm: RmsNormOf<Hidden>,
    /// Without one, the head is the embedding.
    lm_head: Option<LinearNoBiasOf<Hidden, Vocabulary>>,
    #[model(skip)]
    rope_theta: f64,
}

#[forward]
impl Llama {
    /// The logits of the token after each of `ids`, and the cache with those tokens added.
    pub fn forward(
        &self,
        ids: Indices![Batch, Seq],
        keys: Cache<Past>,
        values: Cache<Past>,
    ) -> (Tensor![Batch, Seq, Vocabulary], Cache<Seen>, Cache<Seen>) {
        let (mut x, mut seen) = (self.embed_tokens.forward(ids), [vec![], vec![]]);
        let past = std::iter::zip(keys.unstack(Along::<0>), values.unstack(Along::<0>));
        for (block, past) in self.layers.iter().zip(past) {
            let normalised = block.input_layernorm.forward(x);
            let (attended, kept) =
                block.self_attn.forward(normalised, past.into(), self.rope_theta);
            x = x + attended;
            x = x + block.mlp.forward(block.post_attention_layernorm.forward(x));
            seen.iter_mut().zip(kept).for_each(|(all, own)| all.push(own));
        }
        let head = self.lm_head.as_ref().map_or(&self.embed_tokens.weight, |own| &own.weight);
        let [keys, values] = seen.map(|all| Tensor::stack(Along::<0>, keys.length::<0>(), &all));
        (self.norm.forward(x).matmul_transposed(head.tensor()), keys, values)
    }
}

impl Llama {
    /// Reads a checkpoint, or the index of a sharded one.
    pub fn load(config: &Config, weights: &Path) -> Result<Self> {
        let sizes = Sizes::new()
            .with::<Vocabulary>(config.vocab_size)
            .with::<Hidden>(config.hidden_size)
            .with::<Inner>(config.intermediate_size)
            .with::<QHeads>(config.num_attention_heads)
            .with::<KvHeads>(config.num_key_value_heads)
            .with::<Head>(config.head_size());
        let norm = || RmsNormOf::new(config.rms_norm_eps);
        let block = |_| Block {
            input_layernorm: norm(),
            self_attn: Init::seeded(0),
            post_attention_layernorm: norm(),
            mlp: Init::seeded(0),
        };
        let mut model = sizes.build(|| Self {
            embed_tokens: blank_embedding(),
            layers: (0..config.num_hidden_layers).map(block).collect(),
            norm: norm(),
            lm_head: (!config.tie_word_embeddings).then(|| Init::seeded(0)),
            rope_theta: config.rope_theta,
        })?;
        Checkpoint::new(weights).strip_prefix("model.").load(&mut model)?;
        Ok(model)
    }
}
