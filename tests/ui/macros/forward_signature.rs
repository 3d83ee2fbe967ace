use ulpine::prelude::*;

#[derive(Model)]
struct Mutable;

#[forward]
impl Mutable {
    fn forward(&mut self, x: Tensor![4]) -> Tensor![4] {
        x
    }
}

#[derive(Model)]
struct NoTensor;

#[forward]
impl NoTensor {
    fn forward(&self, value: f64) -> Tensor![] {
        Tensor::constant(value)
    }
}

#[derive(Model)]
struct Pattern;

#[forward]
impl Pattern {
    fn forward(&self, (a, b): (Tensor![4], Tensor![4])) -> Tensor![4] {
        a + b
    }
}

fn run(x: &ulpine::ndarray::Array1<f32>) {
    let _ = Mutable.predict::<f32>(x);
    let _ = Pattern.predict::<f32>(&(x, x));
}

fn main() {}
