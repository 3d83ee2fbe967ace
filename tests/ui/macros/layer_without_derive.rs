use ulpine::prelude::*;

struct Block {
    inner: Linear<4, 4>,
}

#[derive(Model)]
struct Net {
    blocks: [Block; 2],
}

#[forward]
impl Net {
    fn forward(&self, x: Tensor![4]) -> Tensor![4] {
        self.blocks[0].inner.forward(x)
    }
}

fn main() {}
