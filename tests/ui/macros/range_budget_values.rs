use ulpine::prelude::*;

#[derive(Model)]
#[range_budget(case = case, over(a = 1.0..=-1.0, b = 0.0..1.0, c = 0.0..=f64::INFINITY), output = 1e-5)]
#[range_budget(case = case, over(x = 0..=1, x = 0..=2), profile = "ulpine", output = -1.0, grad = 1e-5)]
#[range_budget(case = case)]
struct Mlp {
    #[range_budget(output = 1e-5)]
    hidden: Linear<4, 2>,
}

fn main() {}
