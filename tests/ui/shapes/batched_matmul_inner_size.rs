use ulpine::prelude::*;

fn scores(q: Tensor![Batch, Seq; 8], k: Tensor![Batch, Seq; 8]) {
    q.matmul(k);
}

fn main() {}
