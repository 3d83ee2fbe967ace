use ulpine::prelude::*;

fn merge(x: Tensor![Batch; 3, 224, 224]) -> Tensor![] {
    x.flatten().sum()
}

fn main() {}
