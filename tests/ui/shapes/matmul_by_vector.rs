use ulpine::prelude::*;

fn project(x: Tensor![Batch; 3], vector: Tensor![3]) -> Tensor![] {
    x.matmul(vector).sum()
}

fn main() {}
