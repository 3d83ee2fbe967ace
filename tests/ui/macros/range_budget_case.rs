use ulpine::ndarray::Array2;
use ulpine::prelude::*;

#[derive(Model, Init)]
#[range_budget(case = only_the_model, over(x = 0.0..=1.0), output = 1e-5)]
#[range_budget(case = example, over(image = 0.0..=1.0), output = 1e-5)]
struct Mlp {
    hidden: Linear<4, 2>,
}

#[forward]
impl Mlp {
    fn forward(&self, x: Tensor![Batch; 4]) -> Tensor![Batch; 2] {
        self.hidden.forward(x)
    }
}

fn only_the_model() -> Mlp {
    Mlp::seeded(0)
}

fn example() -> (Mlp, Array2<f32>) {
    (Mlp::seeded(0), Array2::zeros((1, 4)))
}

fn main() {}
