use ulpine::prelude::*;

#[derive(Model, Init)]
struct Scaled {
    gain: Param![4],
}

fn main() {}
