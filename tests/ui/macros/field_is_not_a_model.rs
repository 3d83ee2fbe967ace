use ulpine::prelude::*;

#[derive(Model)]
struct Dropped {
    out: Linear<4, 2>,
    rate: f64,
}

fn main() {}
