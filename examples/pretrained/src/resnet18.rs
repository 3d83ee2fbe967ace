//! ResNet-18, with the names of timm's checkpoint.

use std::path::Path;

use ulpine::Result;
use ulpine::prelude::*;
use ulpine::shape::{Axis, Slide};

/// The model on Hugging Face.
pub const NAME: &str = "timm/resnet18.a1_in1k";
/// The height and the width of an input.
pub const SIDE: usize = 224;
const CLASSES: usize = 1000;

/// Square feature maps of `C` channels, with sides `S`.
type Maps<const C: usize, S> = Tensor<(Batch, Size<C>, S, S)>;

/// A classifier for ImageNet.
#[derive(Model, Init)]
pub struct ResNet18 {
    conv1: Conv2dNoBias<3, 64, 7, 2, 3>,
    bn1: BatchNorm<64>,
    maxpool: MaxPool2d<3, 2, 1>,
    layer1: (Block<64>, Block<64>),
    layer2: (HalvingBlock<64, 128>, Block<128>),
    layer3: (HalvingBlock<128, 256>, Block<256>),
    layer4: (HalvingBlock<256, 512>, Block<512>),
    fc: Linear<512, CLASSES>,
}

#[forward]
impl ResNet18 {
    /// The logits of each class.
    pub fn forward(&self, images: Tensor![Batch; 3, SIDE, SIDE]) -> Tensor![Batch; CLASSES] {
        let x = self.maxpool.forward(self.bn1.forward(self.conv1.forward(images)).relu());
        let x = self.layer1.1.forward(self.layer1.0.forward(x));
        let x = self.layer2.1.forward(self.layer2.0.forward(x));
        let x = self.layer3.1.forward(self.layer3.0.forward(x));
        let x = self.layer4.1.forward(self.layer4.0.forward(x));
        self.fc.forward(x.global_avg_pool())
    }
}

impl ResNet18 {
    /// Reads the checkpoint.
    pub fn load(path: &Path) -> Result<Self> {
        let mut model = Self::seeded(0);
        Checkpoint::new(path).load(&mut model)?;
        Ok(model)
    }
}

/// A residual block that keeps the shape.
#[derive(Model, Init)]
struct Block<const C: usize> {
    conv1: Conv2dNoBias<C, C, 3, 1, 1>,
    bn1: BatchNorm<C>,
    conv2: Conv2dNoBias<C, C, 3, 1, 1>,
    bn2: BatchNorm<C>,
}

#[forward]
impl<const C: usize> Block<C> {
    fn forward<S: Axis>(&self, x: Maps<C, S>) -> Maps<C, S> {
        let inner = self.bn1.forward(self.conv1.forward(x)).relu();
        (self.bn2.forward(self.conv2.forward(inner)) + x).relu()
    }
}

/// A residual block that halves the sides, and projects its shortcut to fit.
#[derive(Model, Init)]
struct HalvingBlock<const IN: usize, const OUT: usize> {
    conv1: Conv2dNoBias<IN, OUT, 3, 2, 1>,
    bn1: BatchNorm<OUT>,
    conv2: Conv2dNoBias<OUT, OUT, 3, 1, 1>,
    bn2: BatchNorm<OUT>,
    downsample: (Conv2dNoBias<IN, OUT, 1, 2>, BatchNorm<OUT>),
}

#[forward]
impl<const IN: usize, const OUT: usize> HalvingBlock<IN, OUT> {
    fn forward<S, Half>(&self, x: Maps<IN, S>) -> Maps<OUT, Half>
    where
        S: Slide<3, 2, 1, Out = Half> + Slide<1, 2, 0, Out = Half>,
        Half: Axis,
    {
        let inner = self.bn1.forward(self.conv1.forward(x)).relu();
        let shortcut = self.downsample.1.forward(self.downsample.0.forward(x));
        (self.bn2.forward(self.conv2.forward(inner)) + shortcut).relu()
    }
}
