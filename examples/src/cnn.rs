//! A small convolutional network for Fashion-MNIST.

use ulpine::prelude::*;

/// Two rounds of convolution, ReLU and max pooling, and a linear layer.
#[derive(Model, Init, Clone)]
pub struct Cnn {
    pub conv1: Conv2d<1, 16, 3, 1, 1>,
    pub conv2: Conv2d<16, 32, 3, 1, 1>,
    pub out: Linear<1568, 10>,
}

#[forward]
impl Cnn {
    /// The logits of each image, which is a row of pixels.
    pub fn forward(&self, images: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        let x = images.reshape::<Tensor![Batch; 1, 28, 28]>();
        let x = MaxPool2d::<2>.forward(self.conv1.forward(x).relu());
        let x = MaxPool2d::<2>.forward(self.conv2.forward(x).relu());
        self.out.forward(x.flatten())
    }
}
