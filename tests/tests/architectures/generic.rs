//! Blocks that a user writes once for all sizes.

use ndarray::{Array, array};
use ulpine::Result;
use ulpine::prelude::*;
use ulpine::shape::{Axis, Slide};

#[derive(Model, Init)]
struct Residual<const C: usize> {
    conv1: Conv2dNoBias<C, C, 3, 1, 1>,
    conv2: Conv2dNoBias<C, C, 3, 1, 1>,
}

#[forward]
impl<const C: usize> Residual<C> {
    fn forward<H: Axis, W: Axis>(
        &self,
        x: Tensor<(Batch, Size<C>, H, W)>,
    ) -> Tensor<(Batch, Size<C>, H, W)> {
        (x + self.conv2.forward(self.conv1.forward(x).relu())).relu()
    }
}

#[derive(Model, Init)]
struct Halving<const IN: usize, const OUT: usize> {
    conv1: Conv2dNoBias<IN, OUT, 3, 2, 1>,
    conv2: Conv2dNoBias<OUT, OUT, 3, 1, 1>,
    shortcut: Conv2dNoBias<IN, OUT, 1, 2>,
}

#[forward]
impl<const IN: usize, const OUT: usize> Halving<IN, OUT> {
    fn forward<A, Half: Axis>(
        &self,
        x: Tensor<(Batch, Size<IN>, A, A)>,
    ) -> Tensor<(Batch, Size<OUT>, Half, Half)>
    where
        A: Slide<3, 2, 1, Out = Half> + Slide<1, 2, Out = Half>,
    {
        (self.shortcut.forward(x) + self.conv2.forward(self.conv1.forward(x).relu())).relu()
    }
}

/// ResNet-18's geometry, with few channels.
#[derive(Model, Init)]
struct ResNet {
    stem: Conv2dNoBias<1, 2, 7, 2, 3>,
    pool: MaxPool2d<3, 2, 1>,
    first: Residual<2>,
    later: (Halving<2, 3>, Halving<3, 4>, Halving<4, 5>),
    out: Linear<5, 10>,
}

#[forward]
impl ResNet {
    fn forward(&self, image: Tensor![Batch; 1, 224, 224]) -> Tensor![Batch; 10] {
        let x: Tensor![Batch; 2, 112, 112] = self.stem.forward(image).relu();
        let x: Tensor![Batch; 2, 56, 56] = self.first.forward(self.pool.forward(x));
        let (a, b, c) = &self.later;
        let x: Tensor![Batch; 5, 7, 7] = c.forward(b.forward(a.forward(x)));
        self.out.forward(x.global_avg_pool())
    }
}

#[test]
fn a_resnet_takes_224_pixels_to_7() -> Result<()> {
    let logits = ResNet::seeded(0).predict::<f32>(&Array::<f32, _>::ones((1, 1, 224, 224)))?;
    assert!(logits.dim() == (1, 10) && logits.iter().all(|logit| logit.is_finite()));
    Ok(())
}

/// [`TransformerBlock`], as a user would write it.
#[derive(Model, Init)]
struct OwnBlock<const D: usize, const H: usize, const HIDDEN: usize> {
    qkv: [Linear<D, D>; 3],
    out: Linear<D, D>,
    heads: Heads<D, H>,
    norms: [LayerNorm<D>; 2],
    up: Linear<D, HIDDEN>,
    down: Linear<HIDDEN, D>,
}

#[forward]
impl<const D: usize, const H: usize, const HIDDEN: usize> OwnBlock<D, H, HIDDEN> {
    fn forward(&self, x: Tensor![Batch, Seq; D]) -> Tensor![Batch, Seq; D] {
        let normal = self.norms[0].forward(x);
        let [q, k, v] = self.qkv.each_ref().map(|layer| self.heads.split(layer.forward(normal)));
        let attended = scaled_dot_product_attention(q, k, v, AttentionMask::causal());
        let x = x + self.out.forward(self.heads.merge(attended));
        x + self.down.forward(self.up.forward(self.norms[1].forward(x)).gelu())
    }
}

#[derive(Model, Init)]
struct BuiltIn<const D: usize, const H: usize>(TransformerBlock<D, H, 6>);

#[forward]
impl<const D: usize, const H: usize> BuiltIn<D, H> {
    fn forward(&self, x: Tensor![Batch, Seq; D]) -> Tensor![Batch, Seq; D] {
        self.0.forward(x, AttentionMask::causal())
    }
}

#[test]
fn a_generic_block_needs_no_where_clause() -> Result<()> {
    let x = array![[[0.5_f32, -1.0, 2.0, 0.0], [1.5, 0.25, -0.5, 1.0]]];
    let own = OwnBlock::<4, 2, 6>::seeded(0).predict::<f32>(&x)?;
    assert_eq!(own, BuiltIn::<4, 2>::seeded(0).predict::<f32>(&x)?);
    Ok(())
}

#[test]
fn convolutions_start_as_in_pytorch() {
    // Each output sums 2 channels of 2 × 2 taps.
    let (conv, limit) = (Conv2d::<6, 300, 2, 1, 0, 1, 3>::seeded(0), 1.0 / 8_f64.sqrt());
    let params = conv.params();
    assert_eq!(params.weight.shape(), [300, 2, 2, 2]);
    for name in ["weight", "bias"] {
        let values = params.get(name).unwrap().values::<f64>();
        let largest = values.fold(0.0, |largest, x| x.abs().max(largest));
        assert!((0.95 * limit..=limit).contains(&largest), "{name}: {largest}");
    }
    assert!(Conv1dNoBias::<2, 2, 3>::seeded(0).params().get("bias").is_none());
}
