use ulpine::prelude::*;

fn unflatten(x: Tensor![Batch; 5408]) -> Tensor![Batch; 32, 13, 13] {
    x.reshape()
}

fn main() {}
