use ulpine::prelude::*;

#[derive(Model)]
struct Probe;

#[forward]
impl Probe {
    fn run(&self, x: Tensor![4]) -> Tensor![4] {
        x
    }
}

impl Probe {
    #[forward]
    fn forward(&self, x: Tensor![4]) -> Tensor![4] {
        x
    }
}

fn main() {}
