use ulpine::prelude::*;

fn swap(x: Tensor![Batch, Seq; 8]) -> Tensor![Seq, Batch; 8] {
    x.reshape()
}

fn main() {}
