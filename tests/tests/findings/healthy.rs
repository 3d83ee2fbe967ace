//! Well-behaved models raise no alarm.

use ulpine::prelude::*;
use ulpine::{Feed, FindingKind, Findings, Forward, Result, Tensors};
use ulpine_examples::{fashion_mnist, gpt};

#[derive(Model, Init)]
pub struct Mlp {
    hidden: Linear<784, 64>,
    out: Linear<64, 10>,
}

#[forward]
impl Mlp {
    fn forward(&self, x: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        self.out.forward(self.hidden.forward(x).relu())
    }
}

#[derive(Model, Init)]
struct Cnn {
    conv: Conv2d<1, 4, 3, 1, 1>,
    norm: BatchNorm<4>,
    out: Linear<784, 10>,
}

#[forward]
impl Cnn {
    fn forward(&self, images: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        let x = self.norm.forward(self.conv.forward(images.reshape::<Tensor![Batch; 1, 28, 28]>()));
        self.out.forward(MaxPool2d::<2>.forward(x.relu()).flatten())
    }
}

#[derive(Model, Init)]
pub struct Transformer {
    tokens: Embedding<96, 16>,
    blocks: [TransformerBlock<16, 2, 32>; 2],
    norm: LayerNorm<16>,
    out: Linear<16, 96>,
}

#[forward]
impl Transformer {
    fn forward(&self, ids: Indices![Batch, Seq]) -> Tensor![Batch, Seq; 96] {
        let mut x = self.tokens.forward(ids);
        for block in &self.blocks {
            x = block.forward(x, AttentionMask::causal());
        }
        self.out.forward(self.norm.forward(x))
    }
}

/// The findings of AdamW's first step, and of a later one. None may be alarming.
fn calm<M: Forward, T: Tensors, X: Feed<M::Input>, Y: Feed<T>>(
    mut model: M,
    batches: impl Iterator<Item = (X, Y)>,
    loss: fn(M::Output, T) -> Tensor![],
) -> Result<Vec<Findings>> {
    let (mut optimizer, mut all) = (Optimizer::new(AdamW::default())?, Vec::new());
    for (index, batch) in batches.take(4).enumerate() {
        if index % 3 != 0 {
            model.step::<f32>(&batch, loss, &mut optimizer)?;
            continue;
        }
        let step = model.bound_step::<f32>(&batch, loss, &mut optimizer)?;
        let findings = step.report().findings()?;
        assert!(findings.alarming().is_empty(), "{findings}");
        all.push(findings);
    }
    Ok(all)
}

fn noisy(findings: &Findings) -> Vec<&str> {
    findings.of_kind(FindingKind::NoiseGradient).map(|finding| &*finding.operation).collect()
}

#[test]
fn an_mlp_has_no_noise() -> Result<()> {
    let (training, _) = fashion_mnist::load();
    for findings in calm(Mlp::seeded(0), fashion_mnist::batches(&training, 32, 0), cross_entropy)? {
        assert_eq!(noisy(&findings), [""; 0]);
    }
    Ok(())
}

#[test]
fn a_bias_before_batch_norm_is_noise_and_pooling_has_ties() -> Result<()> {
    let (training, _) = fashion_mnist::load();
    for findings in calm(Cnn::seeded(0), fashion_mnist::batches(&training, 4, 0), cross_entropy)? {
        assert_eq!(noisy(&findings), ["grad/conv.bias"]);
        assert!(findings.of_kind(FindingKind::Kink).next().is_some(), "{findings}");
    }
    Ok(())
}

#[test]
fn a_transformers_key_biases_are_noise() -> Result<()> {
    for seed in 0..3 {
        for findings in calm(Transformer::seeded(seed), gpt::batches(2, 8, seed), cross_entropy)? {
            let noisy = noisy(&findings);
            assert!(
                noisy.len() == 2 && noisy.iter().all(|key| key.ends_with("k.bias")),
                "{noisy:?}"
            );
        }
    }
    Ok(())
}
