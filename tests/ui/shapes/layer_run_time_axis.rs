use ulpine::prelude::*;

ulpine::axis!(Hidden);
ulpine::axis!(Inner);

fn twice(up: &LinearOf<Hidden, Inner>, x: Tensor![Batch, Hidden]) -> Tensor![Batch, Inner] {
    let h: Tensor![Batch, Inner] = up.forward(x);
    up.forward(h)
}

fn main() {}
