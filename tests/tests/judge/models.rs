//! Small models that between them have every kind of operation.

use ulpine::float::BinaryFormat;
use ulpine::judge::Candidate;
use ulpine::ndarray::{Array2, array};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Descent, Report, Scalar};
use ulpine_tests::formula::Formula;

#[derive(Model, Init, Clone)]
pub struct Mixed {
    pub tokens: Embedding<7, 8>,
    pub block: TransformerBlock<8, 2, 12>,
    pub conv: Conv1d<5, 3, 3, 1, 1>,
    pub norm: BatchNorm<3>,
    pub out: Linear<12, 4>,
}

#[forward]
impl Mixed {
    pub fn forward(&self, ids: Indices![Batch; 5]) -> Tensor![Batch; 4] {
        let x = self.block.forward(self.tokens.forward(ids), AttentionMask::causal());
        let x = self.norm.forward(self.conv.forward(x)).relu();
        self.out.forward(MaxPool1d::<2>.forward(x).tanh().flatten())
    }
}

impl Mixed {
    /// The first step of Adam.
    pub fn step(&self) -> Descent<'_, Self> {
        let ids = Array2::from_shape_fn((3, 5), |(row, at)| (row * 3 + at * at) % 7);
        let backward =
            self.training_context(&ids, 0).unwrap().loss(cross_entropy, &array![0, 3, 1]);
        backward.unwrap().descend(&Optimizer::new(Adam::default()).unwrap()).unwrap()
    }
}

/// Normal numbers.
pub fn random(shape: (usize, usize), deviation: f64, seed: u64) -> Array2<f32> {
    let mut rng = Rng::new(seed);
    Array2::from_shape_simple_fn(shape, || rng.normal(deviation))
}

/// A normalisation between two layers, with every intermediate named.
#[derive(Model, Init, Clone)]
pub struct Chain {
    pub first: Linear<16, 16>,
    pub norm: LayerNorm<16>,
    pub last: Linear<16, 8>,
}

#[forward]
impl Chain {
    pub fn forward(&self, x: Tensor![Batch; 16]) -> Tensor![Batch; 8] {
        let h = self.first.forward(x).named("h");
        self.last.forward(self.norm.forward(h).named("normed").gelu().named("active"))
    }
}

impl Chain {
    /// Every result of one simulated execution.
    pub fn candidate(&self, x: &Array2<f32>, profile: &Profile, seed: u64) -> Candidate {
        let nodes = self.context(x).unwrap().simulate(profile, seed).unwrap();
        let results =
            nodes.iter().filter(|(key, _)| !key.starts_with("param/") && key != "input/x");
        results.fold(Candidate::new(), |all, (key, values)| all.with(&key, values))
    }
}

/// What Ulpine itself computed.
pub fn candidate_of(report: &Report) -> Candidate {
    report.tensors().fold(Candidate::new(), |all, (key, own)| all.with(key, &own.values()))
}

/// The result of `formula` as the scalar `S` computes it.
pub fn output_in<S: Scalar>(formula: Formula, input: &(Approx, Approx)) -> Candidate {
    let output = formula.bound::<S>(Bound::Running, input).values();
    Candidate::new().with("output/prediction", &output)
}

/// Normal numbers that bf16 holds.
pub fn random_bf16(shape: (usize, usize), deviation: f64, seed: u64) -> Approx {
    Approx::new(&random(shape, deviation, seed).mapv(|x| BinaryFormat::BF16.round_f32(x)))
}

/// Attention with a residual, three times over.
#[derive(Model, Init, Clone)]
pub struct Decoder {
    pub layers: [Attending; 3],
}

#[derive(Model, Init, Clone)]
pub struct Attending {
    pub query: Linear<32, 32>,
    pub value: Linear<32, 32>,
    #[model(skip)]
    pub sharper_by: f64,
}

#[forward]
impl Attending {
    pub fn forward(&self, x: Tensor![64, 32]) -> Tensor![64, 32] {
        let scores = self.query.forward(x).matmul_transposed(x) * (0.5 + 0.5 * self.sharper_by);
        x + scores.softmax().matmul(self.value.forward(x))
    }
}

#[forward]
impl Decoder {
    pub fn forward(&self, x: Tensor![64, 32]) -> Tensor![64, 32] {
        self.layers.iter().fold(x, |x, layer| layer.forward(x))
    }
}
