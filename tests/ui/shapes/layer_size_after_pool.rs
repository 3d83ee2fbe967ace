use ulpine::prelude::*;

fn classify(conv: &Conv2d<1, 8, 3>, out: &Linear<1350, 10>, x: Tensor![Batch; 1, 28, 28]) {
    let features = MaxPool2d::<2>.forward(conv.forward(x)).flatten();
    out.forward(features);
}

fn main() {}
