//! Small models of the usual kinds.

use ndarray::{Array, Array1, Array2, Array3, Array4, Dimension, ShapeBuilder};
use ulpine::prelude::*;

pub fn normal<D: Dimension>(shape: impl ShapeBuilder<Dim = D>, seed: u64) -> Array<f32, D> {
    let mut rng = Rng::new(seed);
    Array::from_shape_simple_fn(shape, || rng.normal(1.0))
}

#[derive(Model, Init, Clone)]
pub struct Mlp {
    pub first: Linear<40, 32>,
    pub second: Linear<32, 16>,
    pub out: Linear<16, 4>,
}

#[forward]
impl Mlp {
    pub fn forward(&self, x: Tensor![Batch; 40]) -> Tensor![Batch; 4] {
        self.out.forward(self.second.forward(self.first.forward(x).relu()).tanh())
    }
}

impl Mlp {
    pub fn batch(seed: u64) -> (Array2<f32>, Array1<usize>) {
        (normal((20, 40), seed), Array1::from_shape_fn(20, |row| row % 4))
    }
}

#[derive(Model, Init, Clone)]
pub struct Cnn {
    pub conv1: Conv2d<1, 3, 3, 1, 1>,
    pub norm: BatchNorm<3>,
    pub conv2: Conv2d<3, 2, 3, 2, 1>,
    pub out: Linear<8, 4>,
}

#[forward]
impl Cnn {
    pub fn forward(&self, x: Tensor![Batch; 1, 8, 8]) -> Tensor![Batch; 4] {
        let x = MaxPool2d::<2>.forward(self.norm.forward(self.conv1.forward(x)).relu());
        self.out.forward(self.conv2.forward(x).silu().flatten())
    }
}

impl Cnn {
    pub fn batch(seed: u64) -> (Array4<f32>, Array1<usize>) {
        (normal((4, 1, 8, 8), seed), Array1::from_iter(0..4))
    }
}

#[derive(Model, Init, Clone)]
pub struct Transformer {
    pub tokens: Embedding<7, 8>,
    pub blocks: [TransformerBlock<8, 2, 16>; 2],
    pub out: Linear<8, 7>,
}

#[forward]
impl Transformer {
    pub fn forward(&self, ids: Indices![Batch, Seq]) -> Tensor![Batch, Seq; 7] {
        let mut x = self.tokens.forward(ids).rotary(100.0, 0);
        for block in &self.blocks {
            x = block.forward(x, AttentionMask::causal());
        }
        self.out.forward(x)
    }
}

impl Transformer {
    pub fn batch(seed: u64) -> (Array2<usize>, Array2<usize>) {
        let text = |shift: usize| {
            Array2::from_shape_fn((2, 5), |(row, at): (usize, usize)| {
                (seed as usize + row + (at + shift).pow(2)) % 7
            })
        };
        (text(0), text(1))
    }
}

pub fn sequences(seed: u64) -> Array3<f32> {
    normal((2, 5, 16), seed)
}
