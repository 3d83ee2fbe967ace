//! A small GPT that reads characters.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::ndarray::{Array2, Axis, aview1, s};
use ulpine::prelude::*;
use ulpine::{Error, Result};

/// The printable ASCII characters, and the newline.
pub const VOCABULARY: usize = 96;
/// The most characters that the model reads at once.
pub const CONTEXT: usize = 64;
const WIDTH: usize = 128;

const TEXT: &str = include_str!("../data/lighthouse.txt");
const NEWLINE: u8 = 95;

/// Two pre-norm blocks, with learned positions and an output tied to the token embedding.
#[derive(Model, Clone)]
#[budgets(case = early_step, loss = 1e-6, output = 1e-5)]
pub struct Gpt {
    #[budget(grad = 1e-6, update = 1e-6)]
    pub tokens: Embedding<VOCABULARY, WIDTH>,
    #[budget(grad = 1e-6, update = 1e-6)]
    pub positions: Embedding<CONTEXT, WIDTH>,
    #[budget(grad = 1e-6)]
    // The key biases' exact gradient is 0, and AdamW magnifies their rounding noise.
    #[budget(update = 1e-6, exempt = ["blocks.*.attn.k.bias"])]
    pub blocks: [TransformerBlock<WIDTH, 4, 512>; 2],
    #[budget(grad = 1e-6, update = 1e-6)]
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

impl Gpt {
    /// `prompt` and `length` more characters, each drawn from the model's prediction.
    pub fn continue_text(&self, prompt: &str, length: usize, seed: u64) -> Result<String> {
        const TEMPERATURE: f32 = 0.5;
        let (mut ids, mut rng) = (encode(prompt)?, ChaCha8Rng::seed_from_u64(seed));
        for _ in 0..length {
            let recent = aview1(&ids[ids.len().saturating_sub(CONTEXT)..]);
            let logits = self.predict::<f32>(&recent.insert_axis(Axis(0)))?;
            // Gumbel noise makes the largest score a draw from the softmax.
            let score = |&logit: &f32| logit / TEMPERATURE - (-rng.random::<f32>().ln()).ln();
            let scores = logits.slice(s![0, -1, ..]).map(score);
            let best = (0..).zip(scores).max_by(|a, b| a.1.total_cmp(&b.1));
            ids.extend(best.map(|(id, _)| id));
        }
        Ok(ids.into_iter().map(decode).collect())
    }
}

/// The token of each character.
pub fn encode(text: &str) -> Result<Vec<u8>> {
    let token = |character| match character {
        ' '..='~' => Ok(character as u8 - b' '),
        '\n' => Ok(NEWLINE),
        _ => Err(Error::Invalid(format!("{character:?} is not a printable ASCII character"))),
    };
    text.chars().map(token).collect()
}

fn decode(id: u8) -> char {
    if id == NEWLINE { '\n' } else { char::from(b' ' + id) }
}

/// Endless batches of `rows` passages of the text, and the same passages one character later.
pub fn batches(
    rows: usize,
    length: usize,
    seed: u64,
) -> impl Iterator<Item = (Array2<u8>, Array2<u8>)> {
    let ids = encode(TEXT).expect("the embedded text is ASCII");
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    std::iter::repeat_with(move || {
        let starts: Vec<_> = (0..rows).map(|_| rng.random_range(0..ids.len() - length)).collect();
        let passages = |shift: usize| {
            Array2::from_shape_fn((rows, length), |(row, at)| ids[starts[row] + at + shift])
        };
        (passages(0), passages(1))
    })
}

fn early_step() -> Result<Step<Gpt>> {
    let mut model = Gpt::seeded(0);
    let (mut optimizer, batch) = crate::train(&mut model, batches(2, 8, 0), cross_entropy, 5)?;
    model.bound_step::<f32>(&batch, cross_entropy, &mut optimizer)
}
