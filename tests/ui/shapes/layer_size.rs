use ulpine::prelude::*;

#[derive(Model)]
struct Mlp {
    hidden: Linear<784, 64>,
    out: Linear<32, 10>,
}

#[forward]
impl Mlp {
    fn forward(&self, x: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        let h = self.hidden.forward(x).relu();
        self.out.forward(h)
    }
}

fn main() {}
