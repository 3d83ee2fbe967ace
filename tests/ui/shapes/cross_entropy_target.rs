use ulpine::prelude::*;

fn loss(logits: Tensor![Batch, Seq; 10], labels: Indices![Batch]) -> Tensor![] {
    cross_entropy(logits, labels)
}

fn main() {}
