use ulpine::prelude::*;

fn image(x: Tensor![Batch; 784]) -> Tensor![] {
    x.reshape::<Tensor![Batch; 28, 29]>().sum()
}

fn main() {}
