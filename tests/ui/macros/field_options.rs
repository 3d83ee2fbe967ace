use ulpine::prelude::*;

#[derive(Model, Init)]
#[model(skip)]
struct Layers {
    #[model(rename = "")]
    a: Linear<2, 2>,
    #[model(rename = "enc/dec")]
    b: Linear<2, 2>,
    #[model(rename = "a")]
    c: Linear<2, 2>,
    #[model(frozen)]
    d: Linear<2, 2>,
    #[model(skip, skip)]
    e: f64,
    #[model(skip, rename = "rate")]
    f: f64,
    #[model(rename = norm)]
    g: Linear<2, 2>,
    #[model(rename = "d.weight")]
    h: Linear<2, 2>,
}

fn main() {}
