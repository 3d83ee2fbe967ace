//! What each policy rounds, and where.

use ndarray::{Array2, array};
use ulpine::float::BinaryFormat;
use ulpine::formats::*;
use ulpine::prelude::*;
use ulpine::{Result, Scalar};
use ulpine_tests::formula::{Formula, dot, only, vector};
use ulpine_tests::{BOUNDS, assert_mentions, for_each_scalar};

use crate::{E3M4, Function, bound, compute, two_to};

const SOFTMAX: Function = |a, b| (a + b).reshape_dyn::<Tensor![3]>().softmax().reshape_dyn();

#[test]
fn an_f32_accumulator_carries_a_product_or_a_sum_and_rounds_at_the_end() {
    let ones = [1.0; 515];
    assert_eq!(compute::<BF16>(dot, &ones, &ones), [256.0]);
    assert_eq!(compute::<Accumulated<BF16>>(dot, &ones, &ones), [516.0]);
    assert_eq!(compute::<Mixed<BF16>>(dot, &ones, &ones), [516.0]);
    assert_eq!(compute::<Products<BF16>>(dot, &ones, &ones), [515.0]);

    let (sum, terms): (Function, _) = (|a, _| a.sum().reshape_dyn(), [256.0, 1.0, 1.0]);
    assert_eq!(compute::<BF16>(sum, &terms, &[0.0]), [256.0]);
    assert_eq!(compute::<Accumulated<BF16>>(sum, &terms, &[0.0]), [258.0]);
}

#[test]
fn a_built_in_rounds_once_and_a_users_expression_at_every_operation() {
    let x = [0.5, -1.25, 3.0];
    for function in [SOFTMAX, |a, _| a.gelu(), |a, _| a.sigmoid()] {
        let once =
            compute::<f32>(function, &x, &[0.0]).into_iter().map(|y| BinaryFormat::BF16.round(y));
        assert_eq!(compute::<Mixed<BF16>>(function, &x, &[0.0]), Vec::from_iter(once));
    }
    assert_eq!(compute::<Mixed<BF16>>(|a, b| a + b + b, &[256.0], &[1.0]), [256.0]);
    // Each of two built-ins rounds, even when one feeds the other.
    let chained: Function = |a, _| a.clamp(0.0, 1.003).leaky_relu(0.5).sum().reshape_dyn();
    assert_eq!(compute::<Mixed<BF16>>(chained, &[2.0; 3], &[0.0]), [3.0]);
}

#[derive(Model)]
struct Dense {
    layer: Linear<2, 1>,
}

#[forward]
impl Dense {
    fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 1] {
        self.layer.forward(x)
    }
}

#[test]
fn a_linear_layer_adds_its_bias_in_the_accumulator_and_casts_its_master_weights() -> Result<()> {
    let weight = Param::new(&array![[256.75_f32, 1.0]])?;
    let model = Dense { layer: Linear { weight, bias: Param::filled(1.0) } };
    let output = model.predict::<Mixed<BF16>>(&Array2::<f32>::ones((1, 2)))?;
    assert_eq!(output[[0, 0]].to_f64(), 258.0);
    let output = model.predict::<Mixed<BF16>>(&array![[1.0_f32, -256.0]])?;
    assert_eq!(output[[0, 0]].to_f64(), 1.0);
    Ok(())
}

#[test]
fn only_a_matrix_product_sees_the_format_of_products() {
    let x = [1.0 + two_to(-20)];
    assert_eq!(compute::<Products<TF32>>(|a, b| a * b, &x, &[1.0]), x);
    assert_eq!(compute::<Products<TF32>>(dot, &x, &[1.0]), [1.0]);
}

#[test]
fn a_gradient_is_stored_in_the_storage_format() {
    let input = (vector(&[1.0]), vector(&[two_to(-13)]));
    let bounds = Formula::new(|a, b| a * b * b).bound_gradients::<Mixed<F16>>(Bound::Tight, &input);
    assert_eq!(bounds.grad.input.a.magnitude(), 0.0);
    assert!(bounds.grad.input.a.error_lower() > 0.99 * two_to(-26));
}

#[test]
fn a_constant_is_rounded_once_to_the_format_of_its_operation() {
    // Just above a tie of bf16, and that tie in f32.
    let shift: Function = |a, _| a + 1.003_906_250_001;
    assert_eq!(compute::<Mixed<BF16>>(shift, &[0.0], &[0.0]), [1.0 + two_to(-7)]);
}

#[test]
fn the_cast_that_ends_an_accumulation_is_named_when_it_overflows() {
    for method in BOUNDS {
        let cause = |output: ulpine::Bounded| output.cause().unwrap().to_string();
        let x = [256.0; 2];
        assert_mentions(cause(bound::<Mixed<F16>>(method, dot, &x, &x)), &["overflow in a cast"]);
        assert_mentions(cause(bound::<F16>(method, dot, &x, &x)), &["overflow in a matrix"]);
        assert_mentions(cause(bound::<Mixed<E4M3>>(method, dot, &x, &x)), &["overflow in a cast"]);
        assert_eq!(bound::<Mixed<Saturating<E4M3>>>(method, dot, &x, &x).magnitude(), 448.0);
    }
}

#[test]
fn a_mask_is_exact_in_every_format() {
    for method in BOUNDS {
        for_each_scalar!(S => {
            let output = bound::<S>(method, SOFTMAX, &[0.5; 3], &[0.0, f64::NEG_INFINITY, 0.0]);
            assert_eq!(Vec::from_iter(output.values()), [0.5, 0.0, 0.5], "{}", S::name());
            assert_eq!(output.error(), 0.0, "{}", S::name());
        }; F16, E4M3, Mixed<E4M3>, Saturating<E5M2>, Mixed<Saturating<E4M3>>, Flushing<E3M4>);
    }
}

#[test]
fn a_run_without_bounds_has_the_values_of_one_with() -> Result<()> {
    let formula = Formula::new(|a, b| (dot(a, a) * a).gelu() / (b + 3.0));
    let backward = formula.backward(&only(&[0.3, -0.7, 0.011]));
    for_each_scalar!(S => {
        let plain = backward.runtime::<S>()?.grad.input.a.clone().unwrap().map(S::to_f64);
        for method in BOUNDS {
            assert_eq!(backward.bounds::<S>(method)?.grad.input.a.values(), plain);
        }
    }; BF16, Mixed<F16>, Products<E4M3>, Saturating<Flushing<E3M4>>);
    Ok(())
}

#[test]
fn a_scalars_name_lists_its_formats() {
    assert_eq!(BF16::name(), "bf16");
    assert_eq!(Mixed::<F16>::name(), "f16; accumulator in f32; master weights in f32");
    assert_eq!(Products::<TF32>::name(), "f32; product operands in tf32");
}
