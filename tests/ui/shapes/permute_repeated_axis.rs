use ulpine::prelude::*;

fn turn(x: Tensor![Batch; 3, 8]) {
    x.permute::<0, 1, 1>();
}

fn main() {}
