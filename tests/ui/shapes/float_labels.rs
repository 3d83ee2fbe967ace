use ulpine::ndarray::{Array1, Array2};
use ulpine::prelude::*;

#[derive(Model, Init)]
struct Probe {
    out: Linear<4, 3>,
}

#[forward]
impl Probe {
    fn forward(&self, x: Tensor![Batch; 4]) -> Tensor![Batch; 3] {
        self.out.forward(x)
    }
}

fn gradients(model: &Probe, x: &Array2<f32>, labels: &Array1<f32>) -> ulpine::Result<()> {
    model.context(x)?.loss(cross_entropy, labels)?;
    Ok(())
}

fn main() {}
