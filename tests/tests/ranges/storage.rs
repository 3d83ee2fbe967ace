//! For each place where a value may be rounded on its way to a reader, an execution that needs it.

use ndarray::{ArrayD, array};
use ulpine::Result;
use ulpine::certificate::{InputBox, Ranged};
use ulpine::float::BinaryFormat;
use ulpine::prelude::*;
use ulpine::profile::{Direction, Format, Order, Profile};
use ulpine_tests::audit::step_by_key;
use ulpine_tests::formula::{Any, Formula, Trainable, dot};

use crate::{Function, as_row, at, floats, over, used};

/// Half an ulp of 1 in bf16.
const HALF: f32 = 1.0 / 256.0;
/// Rounds to 1 in bf16.
const NEAR_ONE: f32 = 1.0 + 0.99 * HALF;
/// A number of bf16 whose square is a tie there, which rounds to 1.125.
const ROOT: f32 = 1.0625;

fn stored_in_bf16() -> Profile {
    Profile { storage: Format::BF16, ..Profile::ulpine() }
}

fn point() -> InputBox {
    InputBox::new().cells(1)
}

#[track_caller]
fn assert_sharp(name: &str, ranged: &Ranged, computed: f64, exact: &ArrayD<Real>) {
    let share = used(ranged, &[computed], exact, name);
    assert!(share > 0.55, "{name} uses {share} of its bound");
}

/// a² − b, after a view has read a² and rounded nothing.
fn read_twice(a: Any, b: Any) -> Any {
    let square = a * a;
    (-as_row::<1>(square)).relu().reshape_dyn::<Any>() + (square - b)
}

#[test]
fn a_value_is_rounded_for_each_reader() {
    let stored = stored_in_bf16();
    let merging = Profile { order: Order::Any, ..stored.clone() };
    let any = Profile { order: Order::Any, ..Profile::ulpine() };
    let operands = Profile { operands: Format::BF16, ..Profile::ulpine() };
    let truncating = Profile {
        operands: Format::BF16,
        operand_rounding: Direction::TowardZero,
        ..stored.clone()
    };
    const BF16: BinaryFormat = BinaryFormat::BF16;
    let cases: [(&str, &Profile, Function, [f32; 2], f64); _] = [
        ("a constant", &stored, |a, _| a * 1.003, [1.0, 0.0], 1.0),
        ("a product", &stored, |a, b| a * a - b, [ROOT, 1.125], 0.0),
        ("an unfinished sum", &merging, |a, b| dot(a, a) - b, [ROOT, 1.125], 0.0),
        ("a cast of one", &any, |a, b| dot(a, a).cast(BF16) - b, [ROOT, 1.125], 0.0),
        ("a second reader", &stored, read_twice, [ROOT, 1.125], 0.0),
        ("the wider side", &operands, |a, b| dot(b.cast(BF16).maximum(a), b), [NEAR_ONE, 1.0], 1.0),
        ("a truncation alone", &truncating, dot, [1.0 + 1.99 * HALF, 1.0], 1.0),
    ];
    for (name, profile, function, values, computed) in cases {
        let input = (floats(&values[..1]), floats(&values[1..]));
        let (ranged, exact) = (at(function, &input, profile), Formula::new(function).exact(&input));
        assert!(used(&ranged, &[computed], &exact, name) > 0.3, "{name}: {ranged:?}");
    }
}

#[test]
fn a_literal_that_is_no_f64_is_rounded_to_one() {
    let third: Function =
        |_, _| Tensor::<(Size<1>,)>::literal(&array![Real::from(1) / Real::from(3)]).reshape_dyn();
    let input = (floats(&[0.0]), floats(&[0.0]));
    let exact = Formula::new(third).exact(&input);
    used(&at(third, &input, &Profile::f64()), &[1.0 / 3.0], &exact, "a third");
}

#[test]
fn a_built_in_keeps_its_own_values_in_the_accumulator() {
    let sigmoid: Function = |a, _| a.sigmoid();
    let points: Vec<f32> = (0..400).map(|i| 1.0 + i as f32 / 1601.0).collect();
    let (input, inputs) = ((floats(&points), floats(&[0.0])), point().range("a", 1.0..=1.25));
    let round = |x| BinaryFormat::BF16.round(x);
    let computed = points.iter().map(|&x| round(1.0 / (1.0 + (-round(x.into())).exp())));
    let ranged = over(sigmoid, &input, inputs, &stored_in_bf16());
    let exact = Formula::new(sigmoid).exact(&input);
    assert!(used(&ranged, &Vec::from_iter(computed), &exact, "sigmoid") > 0.6, "{ranged:?}");
}

#[test]
fn but_not_the_result_of_its_matrix_product() -> Result<()> {
    #[derive(Model)]
    struct Layer {
        linear: Linear<1, 1>,
    }

    #[forward]
    impl Layer {
        fn forward(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
            self.linear.forward(x)
        }
    }

    let (weight, bias) = (Param::new(&array![[ROOT]])?, Param::new(&array![-1.125_f32])?);
    let (model, x) = (Layer { linear: Linear { weight, bias } }, array![[ROOT]]);
    let ranges = model.context(&x)?.ranges(&point(), &stored_in_bf16())?;
    assert_sharp("a layer", &ranges.output, 0.0, &model.predict::<Real>(&x)?.into_dyn());
    Ok(())
}

#[test]
fn a_step_stores_its_parameters_and_gradients_and_updates_in_the_master_format() -> Result<()> {
    let master = Profile { master: Format::BF16, ..Profile::ulpine() };
    let cases: [(&str, Profile, Function, [f32; 2], f64); _] = [
        ("output/prediction", stored_in_bf16(), |p, x| p - x, [NEAR_ONE, 1.0], 0.0),
        ("updated/p", stored_in_bf16(), |p, x| p * x * x, [0.0, ROOT], -1.125),
        ("updated/p", master, |p, x| p * x, [1.5, 0.984_375 * HALF], 1.5),
    ];
    for (key, profile, function, [p, x], computed) in cases {
        let model = Trainable::new([p], function);
        let optimizer = Optimizer::new(Sgd { rate: 1.0, ..Sgd::default() })?;
        let loss = model.context(&floats(&[x]))?.loss(|y: Any, _: Any| y.sum(), &floats(&[0.0]))?;
        let step = loss.descend(&optimizer)?;
        let (ranges, exact) = (step.ranges(&point(), &profile)?, step.exact()?);
        let (_, ranged) = ranges.results().find(|own| own.0 == key).unwrap();
        assert_sharp(key, ranged, computed, &step_by_key(exact)[key]);
    }
    Ok(())
}
