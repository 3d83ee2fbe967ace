//! The small models that several topics use.

use ndarray::{Array1, Array2, array};
use ulpine::prelude::*;

#[derive(Model, Init, Clone, Debug)]
pub struct Mlp {
    pub hidden: Linear<3, 4>,
    pub out: Linear<4, 2>,
}

#[forward]
impl Mlp {
    pub fn forward(&self, x: Tensor![Batch; 3]) -> Tensor![Batch; 2] {
        #[named]
        let active = self.hidden.forward(x).relu();
        self.out.forward(active)
    }
}

impl Mlp {
    pub fn batch() -> (Array2<f32>, Array1<usize>) {
        (array![[0.1, -0.7, 0.3], [0.9, 0.2, -0.4]], array![1, 0])
    }
}

/// A layer that the output depends on, and two that it has no gradient for.
#[derive(Model, Init, Clone, Debug)]
pub struct PartlyUsed {
    pub used: Linear<3, 2>,
    pub frozen: Linear<3, 2>,
    pub unused: Linear<3, 2>,
}

#[forward]
impl PartlyUsed {
    pub fn forward(&self, x: Tensor![Batch; 3]) -> Tensor![Batch; 2] {
        self.used.forward(x) + self.frozen.forward(x).detach()
    }
}
