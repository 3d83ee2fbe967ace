use ulpine::prelude::*;

fn total(x: Tensor![Batch; 8]) {
    x.sum_along::<2>();
}

fn main() {}
