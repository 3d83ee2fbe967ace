use ulpine::prelude::*;

#[derive(Model)]
#[budgets(case = case)]
struct Mlp {
    #[budget(grad = 1e-7, exempt = [bias])]
    hidden: Linear<4, 2>,
    #[budget(exempt = ["out.bias"])]
    out: Linear<2, 2>,
}

fn case() -> Step<Mlp> {
    unreachable!()
}

fn main() {}
