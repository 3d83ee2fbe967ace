use ulpine::prelude::*;

fn loss(prediction: Tensor![Batch; 1], target: Tensor![Batch]) -> Tensor![] {
    mse(prediction, target)
}

fn main() {}
