use ulpine::prelude::*;

fn merge(x: Tensor![Batch, Seq; 8]) -> Tensor![] {
    x.flatten().sum()
}

fn main() {}
