use ulpine::prelude::*;

fn apply(conv: &Conv2d<1, 8, 5>, x: Tensor![Batch; 1, 4, 28]) {
    conv.forward(x);
}

fn main() {}
