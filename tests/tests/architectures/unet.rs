//! A small U-Net, which its budgets test.

use ndarray::Array;
use ulpine::prelude::*;
use ulpine::shape::Axis;

/// A convolution that keeps the size, a group norm and an activation.
#[derive(Model, Init)]
struct Stage<const IN: usize, const OUT: usize> {
    conv: Conv2dNoBias<IN, OUT, 3, 1, 1>,
    norm: GroupNorm<2, OUT>,
}

#[forward]
impl<const IN: usize, const OUT: usize> Stage<IN, OUT> {
    fn forward<A: Axis>(&self, x: Tensor![Batch, { IN }, A, A]) -> Tensor![Batch, { OUT }, A, A] {
        self.norm.forward(self.conv.forward(x)).silu()
    }
}

#[derive(Model, Init)]
#[budgets(case = one_step)]
struct UNet {
    #[budget(relative_grad = 1e-5, update = 1e-7)]
    first: Stage<1, 4>,
    down: Stage<4, 8>,
    #[budget(relative_grad = 1e-5, update = 1e-7)]
    bottom: Stage<8, 8>,
    #[budget(relative_grad = 1e-5, update = 1e-7)]
    up: ConvTranspose2d<16, 4, 2, 2>,
    #[budget(relative_grad = 1e-5, update = 1e-7)]
    out: Conv2d<8, 1, 1>,
}

#[forward]
impl UNet {
    fn forward(&self, image: Tensor![Batch; 1, 16, 16]) -> Tensor![Batch; 1, 16, 16] {
        let fine = self.first.forward(image);
        let coarse = self.down.forward(MaxPool2d::<2>.forward(fine));
        let bottom = self.bottom.forward(AvgPool2d::<2>.forward(coarse));
        let coarse = coarse.concat(Along::<1>, Upsample::<2>::Linear.forward(bottom));
        self.out.forward(fine.concat(Along::<1>, self.up.forward(coarse)))
    }
}

fn one_step() -> ulpine::Result<Step<UNet>> {
    let mut rng = Rng::new(0);
    let [noisy, clean] =
        [(); 2].map(|()| Array::from_shape_simple_fn((2, 1, 16, 16), || rng.normal(1.0)));
    let mut optimizer = Optimizer::new(Sgd { rate: 0.1, ..Sgd::default() })?;
    UNet::seeded(0).bound_step::<f32>(&(noisy, clean), mse, &mut optimizer)
}
