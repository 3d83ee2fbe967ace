//! Small models that between them have every kind of operation.

use ulpine::Descent;
use ulpine::ndarray::{Array2, array};
use ulpine::prelude::*;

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
