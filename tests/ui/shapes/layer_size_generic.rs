use ulpine::prelude::*;

#[derive(Model)]
struct Residual<const D: usize, const H: usize> {
    up: Linear<D, H>,
    down: Linear<H, D>,
}

#[forward]
impl<const D: usize, const H: usize> Residual<D, H> {
    fn forward<S: Features<D>>(&self, x: Tensor<S>) -> Tensor<S> {
        self.down.forward(x)
    }
}

fn main() {}
