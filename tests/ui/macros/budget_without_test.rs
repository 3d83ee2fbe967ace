use ulpine::prelude::*;

#[derive(Model)]
struct NoCase {
    #[budget(grad = 1e-7)]
    out: Linear<4, 2>,
}

#[derive(Model)]
#[budgets(case = case)]
struct NoBudget {
    out: Linear<4, 2>,
}

#[derive(Model)]
#[budgets(loss = 1e-6)]
struct NothingToJudge {
    #[budget()]
    out: Linear<4, 2>,
    #[model(skip)]
    #[budget(grad = 1e-7)]
    rate: f64,
}

fn main() {}
