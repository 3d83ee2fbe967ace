use ulpine::prelude::*;

fn run(layer: &Linear<4, 2>, x: &ulpine::ndarray::Array1<f32>) {
    let _ = layer.predict::<f32>(x);
}

fn main() {}
