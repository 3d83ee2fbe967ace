use ulpine::prelude::*;

fn gate<const D: usize>(x: Tensor![Batch; D], gate: Tensor![Batch; 1]) -> Tensor![Batch; D] {
    x * gate
}

fn main() {}
