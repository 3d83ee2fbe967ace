//! Shapes that must compile, the types they give, and the values behind those types.

use ulpine::ndarray::{Array, Array2, Array3, array};
use ulpine::prelude::*;
use ulpine::shape::{Broadcast, Count, Dyn, Extent, Flatten, TooLarge};
use ulpine::{Shaped, axis};

axis!(Tokens);

/// A model with no parameters whose `forward` is the given function.
macro_rules! model {
    (|$($name:ident: $input:ty),*| -> $output:ty $body:block) => {{
        #[derive(Model)]
        struct Function;

        #[forward]
        impl Function {
            fn forward(&self, $($name: $input),*) -> $output $body
        }

        Function
    }};
}

type Of<T> = <T as Shaped>::Shape;

fn axes<S: Shape>() -> String {
    format!("{:?}", S::AXES.unwrap())
}

/// The shape that `A` and `B` broadcast to, in either order.
fn both_ways<A, B>() -> String
where
    A: Shaped<Shape: Broadcast<B::Shape>>,
    B: Shaped<Shape: Broadcast<A::Shape, Out = <A::Shape as Broadcast<B::Shape>>::Out>>,
{
    axes::<<A::Shape as Broadcast<B::Shape>>::Out>()
}

fn flat<T: Shaped<Shape: Flatten>>() -> String {
    axes::<<T::Shape as Flatten>::Out>()
}

fn counting(shape: (usize, usize, usize)) -> Array3<f32> {
    let count = shape.0 * shape.1 * shape.2;
    Array::from_iter((0..count).map(|n| n as f32)).into_shape_with_order(shape).unwrap()
}

#[test]
fn the_macros_tell_sizes_from_axes() {
    const D: usize = 7;
    assert_eq!(axes::<Of<Tensor![]>>(), "[]");
    assert_eq!(axes::<Of<Tensor![Batch]>>(), "[Batch]");
    assert_eq!(axes::<Of<Tensor![3, 4,]>>(), "[3, 4]");
    assert_eq!(axes::<Of<Tensor![Batch, Seq; D]>>(), "[Batch, Seq, 7]");
    assert_eq!(axes::<Of<Tensor![Batch, 4, Seq]>>(), "[Batch, 4, Seq]");
    assert_eq!(axes::<Of<Tensor![Batch, { D }, ulpine::shape::Seq]>>(), "[Batch, 7, Seq]");
    assert_eq!(axes::<Of<Tensor![; D, { D + 1 }, 2 * D]>>(), "[7, 8, 14]");
    assert_eq!(<Of<Tensor![Tokens]>>::AXES, Some(&[Extent::Named("Tokens")][..]));
    assert_eq!(<Param![D, 2]>::filled(0.0).values::<f32>().dim(), (7, 2));
}

#[test]
fn missing_axes_broadcast() {
    assert_eq!(both_ways::<Tensor![], Tensor![]>(), "[]");
    assert_eq!(both_ways::<Tensor![Batch; 50257], Tensor![50257]>(), "[Batch, 50257]");
    assert_eq!(both_ways::<Tensor![Batch, Seq; 8], Tensor![Seq; 8]>(), "[Batch, Seq, 8]");
    assert_eq!(both_ways::<Tensor![2, 3, 4, 5, 6, 7], Tensor![]>(), "[2, 3, 4, 5, 6, 7]");
    assert_eq!(both_ways::<Tensor![2, 3, 4, 5, 6, 7], Tensor![5, 6, 7]>(), "[2, 3, 4, 5, 6, 7]");
}

#[test]
fn ones_stretch() {
    assert_eq!(both_ways::<Tensor![1], Tensor![1]>(), "[1]");
    assert_eq!(both_ways::<Tensor![1], Tensor![4096]>(), "[4096]");
    assert_eq!(both_ways::<Tensor![Batch; 1], Tensor![1, 2]>(), "[Batch, 2]");
    assert_eq!(both_ways::<Tensor![Batch; 1, 1], Tensor![1, 5]>(), "[Batch, 1, 5]");
    assert_eq!(both_ways::<Tensor![Batch; 1, 50257], Tensor![Seq; 50257]>(), "[Batch, Seq, 50257]");
    assert_eq!(
        both_ways::<Tensor![Batch, 1, 1, Seq], Tensor![Batch, 12, Seq, Seq]>(),
        "[Batch, 12, Seq, Seq]"
    );
    assert_eq!(
        both_ways::<Tensor![2, 1, 4, 1, 6, 1], Tensor![1, 3, 1, 5, 1, 7]>(),
        "[2, 3, 4, 5, 6, 7]"
    );
}

#[test]
fn broadcasting_agrees_with_ndarray() {
    let model =
        model!(|a: Tensor![Batch; 1, 3], b: Tensor![2, 1]| -> Tensor![Batch; 2, 3] { a - b });
    let (a, b) = (counting((4, 1, 3)), array![[10.0_f32], [200.0]]);
    assert_eq!(model.predict::<f32>(&(&a, &b)).unwrap(), &a - &b);
}

#[test]
fn products_reach_the_ends_of_the_table() {
    assert_eq!(flat::<Tensor![Batch, Seq]>(), "[Batch, Seq]");
    assert_eq!(flat::<Tensor![Batch; 1, 1]>(), "[Batch, 1]");
    assert_eq!(flat::<Tensor![Batch; 7, 9]>(), "[Batch, 63]");
    assert_eq!(flat::<Tensor![Batch; 8, 8]>(), "[Batch, 64]");
    assert_eq!(flat::<Tensor![Batch; 8, 13, 13]>(), "[Batch, 1352]");
    assert_eq!(flat::<Tensor![Batch; 1025, 3]>(), "[Batch, 3075]");
    assert_eq!(flat::<Tensor![9000, 4096, 15]>(), "[9000, 61440]");
    assert_eq!(flat::<Tensor![Batch; 3, 5, 17, 257, 1]>(), "[Batch, 65535]");
    assert_eq!(
        std::any::type_name::<<Of<Tensor![256, 256]> as Count>::Elements>(),
        std::any::type_name::<TooLarge>()
    );
}

#[test]
fn flatten_and_reshape_keep_row_major_order() {
    let model = model!(|x: Tensor![Batch; 2, 6]| -> (Tensor![Batch; 12], Tensor![Batch; 4, 3]) {
        (x.flatten(), x.reshape())
    });
    let (flat, reshaped) = model.predict::<f32>(&counting((5, 2, 6))).unwrap();
    assert_eq!(flat, counting((5, 2, 6)).into_shape_with_order((5, 12)).unwrap());
    assert_eq!(reshaped, counting((5, 4, 3)));
}

#[test]
fn a_new_run_time_axis_takes_the_remaining_elements() {
    let model = model!(|x: Tensor![Batch, Seq; 4]| -> Tensor![Tokens; 4] { x.reshape_dyn() });
    let merged = model.predict::<f32>(&counting((2, 3, 4))).unwrap();
    assert_eq!(merged, counting((2, 3, 4)).into_shape_with_order((6, 4)).unwrap());
}

#[test]
fn tracing_checks_what_the_compiler_cannot() {
    let large = model!(|x: Tensor![256, 256]| -> Tensor![256, 257] { x.reshape() });
    let message = large.predict::<f32>(&Array2::<f32>::zeros((256, 256))).unwrap_err().to_string();
    assert!(message.contains("[256, 256] cannot be reshaped to [256, 257]"), "{message}");
    assert!(message.contains("shapes.rs"), "{message}");

    let uneven = model!(|x: Tensor![Batch, Seq; 4]| -> Tensor![Tokens; 5] { x.reshape_dyn() });
    let message = uneven.predict::<f32>(&counting((2, 3, 4))).unwrap_err().to_string();
    assert!(message.contains("[2, 3, 4] cannot be reshaped to [Tokens, 5]"), "{message}");

    let vague = model!(|x: Tensor![2, 3, 4]| -> Tensor![Batch, Seq] { x.reshape_dyn() });
    let message = vague.predict::<f32>(&counting((2, 3, 4))).unwrap_err().to_string();
    assert!(message.contains("more than one run-time axis"), "{message}");
}

#[test]
fn dyn_goes_with_any_shape() {
    let model = model!(|x: Tensor![2, 3, 4], y: Tensor![4]| -> Tensor![6, 4] {
        let x = x.reshape_dyn::<Tensor<Dyn>>();
        (y + x * x - y - Tensor::constant(1.0)).reshape_dyn()
    });
    let output = model.predict::<f32>(&(counting((2, 3, 4)), array![1.0_f32, 2.0, 3.0, 4.0]));
    assert_eq!(output.unwrap()[[5, 3]], 23.0 * 23.0 - 1.0);
}

fn normalise<S: Shape>(x: Tensor<S>) -> Tensor<S> {
    x.sum() * (x + x) / x.mean()
}

fn gate<const D: usize>(
    x: Tensor![Batch; D],
    gate: Tensor![Batch; 1],
    bias: Tensor![; D],
) -> Tensor![Batch; D] {
    x * gate.expand::<1, D>() + bias
}

#[test]
fn generic_functions_need_no_where_clause() {
    let model = model!(|x: Tensor![Batch; 2],
                        g: Tensor![Batch; 1],
                        b: Tensor![2]|
     -> Tensor![Batch; 2] { normalise(gate(x, g, b)) });
    let input =
        (array![[1.0_f32, 2.0], [3.0, 4.0]], array![[2.0_f32], [0.0]], array![1.0_f32, 0.0]);
    assert_eq!(model.predict::<f32>(&input).unwrap(), array![[24.0, 32.0], [8.0, 0.0]]);
}

#[derive(Model)]
struct Residual<const D: usize, const H: usize> {
    up: Linear<D, H>,
    middle: Linear<H, 3>,
    down: Param![3, D],
    gain: Param![D],
}

#[forward]
impl<const D: usize, const H: usize> Residual<D, H> {
    fn forward<S: Features<D>>(&self, x: Tensor<S>) -> Tensor<S> {
        let gain = self.gain.tensor();
        x * gain + gain * self.narrow(x).matmul(self.down.tensor())
    }

    fn narrow<S: Features<D>>(&self, x: Tensor<S>) -> Tensor<With<S, 3>> {
        let h = self.up.forward(x);
        self.middle.forward(h.relu() + h)
    }
}

#[derive(Model)]
struct TwoRanks(Residual<2, 4>);

#[forward]
impl TwoRanks {
    fn forward(
        &self,
        one: Tensor![2],
        many: Tensor![Batch, Seq; 2],
    ) -> (Tensor![2], Tensor![Batch, Seq; 2]) {
        (self.0.forward(one), self.0.forward(many))
    }
}

#[test]
fn a_generic_layer_takes_any_leading_axes() {
    fn ones<const IN: usize, const OUT: usize>() -> Linear<IN, OUT> {
        Linear { weight: Param::filled(1.0), bias: Param::filled(0.0) }
    }
    let (down, gain) = (Param::filled(1.0), Param::filled(0.5));
    let model = TwoRanks(Residual { up: ones(), middle: ones(), down, gain });
    let (one, many) = model.predict::<f32>(&(array![0.0_f32, 1.0], counting((1, 2, 2)))).unwrap();
    // Each output is x / 2 + 12 Σx.
    assert_eq!(one, array![12.0, 12.5]);
    assert_eq!(many, array![[[12.0, 12.5], [61.0, 61.5]]]);
}
