use ulpine::prelude::*;

fn shift(x: Tensor![Batch; 10], bias: Tensor![9]) -> Tensor![Batch; 10] {
    x + bias
}

fn main() {}
