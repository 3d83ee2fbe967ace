use ulpine::prelude::*;

fn larger(a: Tensor![2, 3], b: Tensor![3, 2]) -> Tensor![2, 3] {
    a.maximum(b)
}

fn main() {}
