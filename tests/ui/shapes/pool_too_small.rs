use ulpine::prelude::*;

fn shrink(x: Tensor![Batch; 8, 1, 1]) {
    MaxPool2d::<2>.forward(x);
}

fn main() {}
