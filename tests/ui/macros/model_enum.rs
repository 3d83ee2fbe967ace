use ulpine::prelude::*;

#[derive(Model, Init)]
enum Either {
    Small(Linear<4, 2>),
    Large(Linear<4, 8>),
}

fn main() {}
