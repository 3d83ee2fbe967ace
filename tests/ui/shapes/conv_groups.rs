use ulpine::prelude::*;

#[derive(Model, Init)]
struct Net {
    conv: Conv2d<6, 8, 3, 1, 1, 1, 4>,
}

fn main() {}
