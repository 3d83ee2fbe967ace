use ulpine::prelude::*;

#[derive(Model)]
#[budgets(case = case, loss = 1e-6)]
struct Probe;

#[forward]
impl Probe {
    fn forward(&self, x: Tensor![4]) -> Tensor![4] {
        x
    }
}

fn case() -> f64 {
    0.0
}

fn main() {}
