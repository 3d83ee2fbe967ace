use ulpine::prelude::*;

fn apply(conv: &Conv2d<3, 8, 3>, x: Tensor![Batch; 1, 28, 28]) {
    conv.forward(x);
}

fn main() {}
