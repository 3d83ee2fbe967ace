use ulpine::prelude::*;

fn project(x: Tensor![Batch; 3], matrix: Tensor![4, 5]) -> Tensor![Batch; 5] {
    x.matmul(matrix)
}

fn main() {}
