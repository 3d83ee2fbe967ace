use ulpine::prelude::*;

#[derive(Model)]
struct Probe {
    out: Linear<64, 10>,
}

#[forward]
impl Probe {
    fn forward(&self, x: Tensor![Batch; 64]) -> Tensor![Batch; 9] {
        self.out.forward(x)
    }
}

fn main() {}
