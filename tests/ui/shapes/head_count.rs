use ulpine::prelude::*;

#[derive(Model, Init)]
struct Block<const D: usize, const H: usize> {
    attention: MultiHeadAttention<D, H>,
}

#[derive(Model, Init)]
struct Encoder {
    blocks: [Block<100, 8>; 2],
}

fn main() {}
