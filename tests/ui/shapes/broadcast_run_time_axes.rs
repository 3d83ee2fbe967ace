use ulpine::prelude::*;

fn scale(x: Tensor![Batch, Seq], weights: Tensor![Batch]) -> Tensor![] {
    (x * weights).sum()
}

fn main() {}
