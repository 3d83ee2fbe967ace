use ulpine::prelude::*;

#[derive(Model)]
#[budgets(case = case, grad = 1e-7)]
struct Mlp {
    #[budget(gradient = 1e-7, update = -1e-7)]
    hidden: Linear<4, 2>,
    #[budget(grad = 1e-7, grad = 1e-6, state = 1e999, update)]
    out: Linear<2, 2>,
}

fn main() {}
