use ulpine::prelude::*;

fn merge(x: Tensor![Batch; 8, 13, 13]) -> Tensor![Batch; 1350] {
    x.flatten()
}

fn main() {}
