use ulpine::prelude::*;

fn widen(x: Tensor![Batch; 2]) -> Tensor![Batch; 8] {
    x.expand::<1, 8>()
}

fn main() {}
