//! A fault in one layer of a deep model.

use ndarray::Array2;
use ulpine::prelude::*;
use ulpine::{Bounded, Bounds, Gradients, Pass, Result};

use crate::models::sequences;
use crate::{assert_close, explained};

type Hidden = Tensor![Batch, Seq; 16];

#[derive(Model, Init)]
struct Norm {
    inner: LayerNorm<16>,
    #[model(skip)]
    in_one_pass: bool,
}

const VARIANCE: u32 = line!() + 9;

#[forward]
impl Norm {
    fn forward(&self, x: Hidden) -> Hidden {
        if !self.in_one_pass {
            return self.inner.forward(x);
        }
        let mean = |x: Hidden| x.mean_along::<2>().unsqueeze::<2>();
        let variance = mean(x.square()) - mean(x).square();
        let y = (x - mean(x)) / (variance + 1e-5).sqrt();
        y * self.inner.weight.tensor() + self.inner.bias.tensor()
    }
}

#[derive(Model, Init)]
struct Block {
    norm1: Norm,
    attn: MultiHeadAttention<16, 2>,
    norm2: Norm,
    up: Linear<16, 32>,
    down: Linear<32, 16>,
}

#[forward]
impl Block {
    fn forward(&self, x: Hidden) -> Hidden {
        let x = x + self.attn.forward(self.norm1.forward(x), AttentionMask::causal());
        x + self.down.forward(self.up.forward(self.norm2.forward(x)).gelu())
    }
}

#[derive(Model, Init)]
struct Deep {
    blocks: [Block; 4],
    norm: LayerNorm<16>,
    out: Linear<16, 5>,
}

#[forward]
impl Deep {
    fn forward(&self, mut x: Hidden) -> Tensor![Batch, Seq; 5] {
        for block in &self.blocks {
            x = block.forward(x);
        }
        self.out.forward(self.norm.forward(x))
    }
}

/// Every normalisation sees the offset, which the residual connections carry along.
fn bounds(faulty_block: usize) -> Result<Bounds<Gradients<Deep, Bounded>>> {
    let mut model = Deep::seeded(faulty_block as u64);
    model.blocks[faulty_block].norm2.in_one_pass = true;
    let labels = Array2::from_shape_fn((2, 5), |(row, at)| (row + at) % 5);
    let context = model.context(&(sequences(1) + 300.0))?;
    context.loss(cross_entropy, &labels)?.bounds::<f32>(Bound::Tight)
}

#[test]
fn a_one_pass_variance_is_blamed_for_the_output_and_every_gradient() -> Result<()> {
    for block in [0, 2] {
        let (bounds, layer) = (bounds(block)?, format!("blocks.{block}.norm2"));
        // The exact gradient of a key's bias is 0 whatever the activations are.
        let keys =
            bounds.report().tensors().map(|(key, _)| key).filter(|key| !key.ends_with("k.bias"));
        for key in keys {
            let blame = bounds.blame(key)?;
            assert_eq!(
                (&blame.layers[0].layer, blame.layers[0].pass),
                (&layer, Some(Pass::Forward)),
                "{blame}"
            );
            assert_eq!(*blame.shares[0].place.as_ref().unwrap().layer, layer, "{blame}");
            let by = blame.shares[0].cancellation.as_ref().unwrap();
            assert_eq!(
                (by.operation, by.place.location.file(), by.place.location.line()),
                ("subtraction", file!(), VARIANCE)
            );
            assert_close(explained(&blame).abs(), blame.bound, 0.02);
        }
    }
    Ok(())
}

#[test]
fn the_error_by_layer_jumps_at_the_fault() -> Result<()> {
    let layers = bounds(2)?.report().error_by_layer()?;
    let first = layers.iter().find(|layer| layer.error > 1e-3).unwrap();
    assert_eq!((&*first.place.layer, first.place.pass), ("blocks.2.norm2", Pass::Forward));
    Ok(())
}
