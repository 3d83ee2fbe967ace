//! What the benchmarks share.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::ndarray::{Array1, Array2, s};
use ulpine::prelude::*;
use ulpine_examples::fashion_mnist;
use ulpine_examples::gpt::{CONTEXT, VOCABULARY};

#[derive(Model, Init)]
pub struct Mlp {
    first: Linear<784, 256>,
    second: Linear<256, 128>,
    out: Linear<128, 10>,
}

#[forward]
impl Mlp {
    fn forward(&self, x: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        self.out.forward(self.second.forward(self.first.forward(x).relu()).relu())
    }
}

/// One epoch of Fashion-MNIST, in batches of `size`.
pub fn images(size: usize) -> Vec<(Array2<f32>, Array1<u8>)> {
    let (training, _) = fashion_mnist::load();
    fashion_mnist::batches(&training, size, 0).take(training.1.len() / size).collect()
}

/// Batches of 16 random sequences, each with its next tokens.
pub fn tokens() -> Vec<(Array2<u32>, Array2<u32>)> {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let batch = |_| {
        let text = Array2::from_shape_simple_fn((16, CONTEXT + 1), || {
            rng.random_range(0..VOCABULARY as u32)
        });
        (text.slice(s![.., ..-1]).to_owned(), text.slice(s![.., 1..]).to_owned())
    };
    (0..25).map(batch).collect()
}
