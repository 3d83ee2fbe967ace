use ulpine::prelude::*;

fn features<const D: usize>(x: Tensor![Batch, D]) {}

fn main() {}
