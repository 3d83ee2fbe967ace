//! The models of `oracles/judge/subjects.py`.

use ulpine::prelude::*;

#[derive(Model, Init)]
pub struct Mlp {
    first: Linear<200, 32>,
    square: Linear<32, 32>,
    gate: Linear<32, 24>,
    out: Linear<24, 10>,
}

#[forward]
impl Mlp {
    pub fn forward(&self, x: Tensor![Batch; 200]) -> Tensor![Batch; 10] {
        let x = self.first.forward(x).named("first").relu().named("relu");
        let x = self.square.forward(x).named("square").tanh().named("tanh");
        self.out.forward(self.gate.forward(x).named("gate").sigmoid().named("sigmoid"))
    }
}

#[derive(Model, Init)]
pub struct Cnn {
    conv1: Conv2d<2, 8, 3, 1, 1>,
    norm1: BatchNorm<8>,
    conv2: Conv2d<8, 16, 3, 1, 1>,
    norm2: BatchNorm<16>,
    out: Linear<64, 10>,
}

#[forward]
impl Cnn {
    pub fn forward(&self, x: Tensor![Batch; 2, 8, 8]) -> Tensor![Batch; 10] {
        let x = self.norm1.forward(self.conv1.forward(x).named("conv1")).named("norm1");
        let x = MaxPool2d::<2>.forward(x.relu().named("relu")).named("pool1");
        let x = self.norm2.forward(self.conv2.forward(x).named("conv2")).named("norm2");
        let x = AvgPool2d::<2>.forward(x.silu().named("silu")).named("pool2");
        self.out.forward(x.flatten())
    }
}

#[derive(Model, Init)]
struct Block {
    norm1: LayerNorm<16>,
    norm2: LayerNorm<16>,
    q: Linear<16, 16>,
    k: Linear<16, 16>,
    v: Linear<16, 16>,
    mix: Linear<16, 16>,
    up: Linear<16, 32>,
    down: Linear<32, 16>,
    heads: Heads<16, 2>,
}

#[forward]
impl Block {
    fn forward(&self, x: Tensor![Batch, Seq; 16]) -> Tensor![Batch, Seq; 16] {
        let h = self.norm1.forward(x).named("normed1");
        let [q, k, v] = [("queries", &self.q), ("keys", &self.k), ("values", &self.v)]
            .map(|(name, layer)| self.heads.split(layer.forward(h).named(name)));
        let heads = scaled_dot_product_attention(q, k, v, AttentionMask::causal());
        let attended = self.heads.merge(heads).named("attended");
        let x = (x + self.mix.forward(attended).named("mixed")).named("residual");
        let wide = self.up.forward(self.norm2.forward(x).named("normed2")).named("wide");
        (x + self.down.forward(wide.gelu().named("gelu")).named("narrow")).named("result")
    }
}

#[derive(Model, Init)]
pub struct Transformer {
    blocks: [Block; 2],
    out: Linear<16, 10>,
}

#[forward]
impl Transformer {
    pub fn forward(&self, x: Tensor![Batch, Seq; 16]) -> Tensor![12, 10] {
        self.out.forward(self.blocks.iter().fold(x, |x, block| block.forward(x))).reshape_dyn()
    }
}
