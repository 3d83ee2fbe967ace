use ulpine::prelude::*;

fn image(x: Tensor![Batch; 6]) {
    x.reshape::<(Batch, Size<2>, Size<3>)>();
}

fn main() {}
