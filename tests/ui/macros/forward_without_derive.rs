use ulpine::prelude::*;

struct Probe;

#[forward]
impl Probe {
    fn forward(&self, x: Tensor![4]) -> Tensor![4] {
        x
    }
}

fn main() {}
