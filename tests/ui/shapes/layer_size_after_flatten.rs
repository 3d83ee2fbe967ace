use ulpine::prelude::*;

fn head(layer: &Linear<1350, 10>, x: Tensor![Batch; 8, 13, 13]) -> Tensor![Batch; 10] {
    layer.forward(x.flatten())
}

fn main() {}
