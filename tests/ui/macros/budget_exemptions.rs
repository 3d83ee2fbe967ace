use ulpine::prelude::*;

#[derive(Model)]
#[budgets(case = case)]
struct Mlp {
    #[budget(grad = 1e-7, exempt = [bias])]
    hidden: Linear<4, 2>,
    #[budget(exempt = ["out.bias"])]
    out: Linear<2, 2>,
}

#[forward]
impl Mlp {
    fn forward(&self, x: Tensor![Batch; 4]) -> Tensor![Batch; 2] {
        self.out.forward(self.hidden.forward(x))
    }
}

fn case() -> Step<Mlp> {
    unreachable!()
}

fn main() {}
