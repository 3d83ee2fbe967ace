//! A small convolutional network for Fashion-MNIST.

use ulpine::Result;
use ulpine::prelude::*;

use crate::fashion_mnist;

/// Two rounds of convolution, ReLU and max pooling, and a linear layer.
#[derive(Model, Init, Clone)]
#[budgets(case = early_step, loss = 1e-6, output = 1e-5)]
pub struct Cnn {
    #[budget(grad = 1e-6, update = 1e-7)]
    pub conv1: Conv2d<1, 16, 3, 1, 1>,
    #[budget(grad = 1e-6, update = 1e-7)]
    pub conv2: Conv2d<16, 32, 3, 1, 1>,
    #[budget(grad = 1e-6, update = 1e-7)]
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

fn early_step() -> Result<Step<Cnn>> {
    let (mut model, (training, _)) = (Cnn::seeded(0), fashion_mnist::load());
    let batches = fashion_mnist::batches(&training, 4, 0);
    let (mut optimizer, batch) = crate::train(&mut model, batches, cross_entropy, 5)?;
    model.bound_step::<f32>(&batch, cross_entropy, &mut optimizer)
}
