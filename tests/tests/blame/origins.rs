//! Each way in which an error arises gets its own share, of the right size.

use ndarray::array;
use ulpine::float::{BinaryFormat, Quantizer};
use ulpine::prelude::*;
use ulpine::{Blame, Fault, Origin, Pass, Result, Scalar};
use ulpine_tests::formula::{Any, Formula, Trainable, dot, vector};

use crate::models::Mlp;
use crate::{assert_close, blame, culprit, explained};

fn share(blame: &Blame, operation: &str) -> f64 {
    blame.shares.iter().filter(|share| share.operation == operation).map(|share| share.effect).sum()
}

/// `computed` − `exact`.
fn error(computed: f64, exact: Real) -> f64 {
    (Real::from_f64(computed) - exact).to_f64()
}

#[test]
fn a_share_is_the_local_error_times_the_influence() {
    fn check<S: Scalar>() {
        let [a, b] = [0.7_f32, 1.3].map(|x| S::from_f64(x.into()));
        let found = blame::<S>(|a, b| (a / b).exp() * b, &[a.to_f64()], &[b.to_f64()]);
        let quotient = a.clone() / b.clone();
        let power = Scalar::exp(&quotient);
        let division = error(quotient.to_f64(), a.to_real() / b.to_real());
        let exp = error(power.to_f64(), quotient.to_real().exp());
        let product = error(found.computed, power.to_real() * b.to_real());
        assert_close(share(&found, "division"), division * found.computed, 1e-5);
        assert_close(share(&found, "exp"), exp * b.to_f64(), 1e-5);
        assert_close(share(&found, "multiplication"), product, 1e-5);
    }
    check::<f32>();
    check::<IEEE32Exec>();
    check::<f64>();
}

#[test]
fn the_largest_error_is_not_blamed_if_it_has_no_influence() {
    let found = blame::<f32>(|a, b| (a * 1000.1).tanh() + b.sqrt(), &[77.7], &[2.0]);
    assert_eq!(share(&found, "multiplication"), 0.0);
    assert_ne!(share(&found, "square root"), 0.0);
}

#[test]
fn influence_passes_through_detach_and_not_through_a_softmax_shift() {
    let detached = blame::<f32>(|a, _| a.sqrt().detach() * 4.0, &[2.0], &[0.0]);
    assert_close(share(&detached, "square root"), detached.error.unwrap(), 1e-6);

    // An error that every logit has changes nothing.
    let shifted = |a: Any, b: Any| {
        let logits: Tensor![1, 3] = (a + b.cast(BinaryFormat::BF16)).reshape_dyn();
        logits.softmax().reshape_dyn()
    };
    let found = blame::<f32>(shifted, &[0.5, 1.0, -2.0], &[1.001]);
    assert!(share(&found, "a cast").abs() < 1e-9, "{found}");
}

#[test]
fn a_dead_unit_gives_adam_no_infinite_influence() -> Result<()> {
    let mut model = Trainable::new([-0.3], |p, x| (p * x).relu());
    let step = model.train(Bound::Tight, (&[0.7], 1), &mut Optimizer::new(AdamW::default())?)?;
    let found = step.blame("updated/p")?;
    assert_close(explained(&found).abs(), found.bound, 0.01);
    assert!(found.shares.iter().all(|share| share.place.as_ref().unwrap().pass == Pass::Update));
    Ok(())
}

#[test]
fn a_sum_can_expose_its_own_roundings_even_past_f64() {
    for large in [1e8, f64::from(1e30_f32)] {
        let found = blame::<f32>(dot, &[large, 1.0, -large], &[1.0; 3]);
        assert_eq!(culprit(&found), ("a matrix product", Some("a matrix product")));
        assert_eq!((found.error, found.shares[0].effect), (Some(-1.0), -1.0));
    }
}

#[test]
fn a_branch_taken_differently_is_listed_apart() -> Result<()> {
    // 1 + 2^-30 is 1 in f32, so the ReLU is off where exact arithmetic has it on.
    let formula = Formula::new(|a, b| (a + b - 1.0).relu() * 3.0);
    let input = (vector(&[1.0]), vector(&[0.5_f64.powi(30)]));
    let bounds = formula.bound_gradients::<f32>(Bound::Tight, &input);

    let gradient = bounds.blame("grad/input/a")?;
    let [jump] = &gradient.branches[..] else { panic!("{gradient}") };
    assert_eq!(
        (jump.count, jump.effect, jump.jumps, jump.place.pass),
        (1, -3.0, true, Pass::Backward)
    );
    assert_eq!((gradient.shares.len(), gradient.unexplained), (0, 0.0));

    let output = bounds.blame("output/prediction")?;
    assert_eq!(culprit(&output), ("addition", Some("subtraction")));
    assert_eq!((output.branches[0].operation, output.branches[0].jumps), ("ReLU", false));
    assert_eq!((output.shares[0].effect, output.unexplained), (-3.0 * 0.5_f64.powi(30), 0.0));
    Ok(())
}

#[test]
fn an_overflow_is_blamed_though_the_result_is_finite() {
    let found = blame::<f32>(|a, _| a / a.square().sum().sqrt(), &[3e20, 4e20], &[0.0]);
    assert_eq!((&*found.shares[0].operation, found.shares[0].origin), ("square", Origin::Overflow));
    assert_close(found.shares[0].effect, -0.8, 1e-6);
}

#[test]
fn each_unbounded_element_has_its_own_cause() -> Result<()> {
    let formula = Formula::new(|a, b| a.exp() / b);
    let input = (vector(&[100.0, 1.0, 1.0]), vector(&[1.0, 0.0, 3.0]));
    let bounds = formula.context(&input)?.bounds::<f32>(Bound::Tight)?;
    let at = |index| bounds.blame_element("output/prediction", &[index]).unwrap();
    let faults = [0, 1, 2].map(|index| at(index).cause.map(|cause| cause.fault));
    assert_eq!(faults, [Some(Fault::Overflow), Some(Fault::DivisionByZero), None]);
    assert_eq!(bounds.blame("output/prediction")?, at(0));
    assert!(at(1).error.is_none() && at(1).to_string().contains("division by zero"));
    assert_close(explained(&at(2)).abs(), at(2).bound, 0.01);
    Ok(())
}

#[test]
fn a_declared_error_has_a_share_with_no_sign() -> Result<()> {
    let input = (vector(&[1.0, 2.0]).with_error(1e-3)?, vector(&[3.0, -4.0]));
    let formula = Formula::new(dot);
    let context = formula.context(&input)?;
    for bounds in [context.bounds::<f32>(Bound::Tight)?, context.bounds::<Real>(Bound::Tight)?] {
        let found = bounds.blame("output/prediction")?;
        let [share] = &found.shares[..] else { panic!("{found}") };
        assert_eq!((&*share.operation, share.origin), ("input/a", Origin::Declared));
        assert_close(share.effect, 7e-3, 1e-9);
        assert_eq!((found.error, found.unexplained), (Some(0.0), 0.0));
    }
    Ok(())
}

#[test]
fn the_reals_make_no_error() {
    let found = blame::<Real>(|a, b| (a / b).exp() * 0.1, &[1.0], &[3.0]);
    assert_eq!((found.error, found.shares.len()), (Some(0.0), 0));
}

#[test]
fn a_quantized_product_is_blamed() -> Result<()> {
    #[derive(Model)]
    struct Integer(Int8Linear<2, 1>);

    #[forward]
    impl Integer {
        fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 1] {
            self.0.forward(x).tanh()
        }
    }
    let layer = Linear { weight: Param::new(&array![[0.3, -0.8]])?, bias: Param::filled(0.1) };
    let model = Integer(Int8Linear::new(&layer, Quantizer::new(0.25, 0, 0..=255).unwrap())?);
    let bounds = model.context(&array![[0.9_f32, 0.4]])?.bounds::<f32>(Bound::Tight)?;
    let found = bounds.blame("output/prediction")?;
    assert!(found.bound > 0.01 && found.layers[0].layer == "0", "{found}");
    assert_close(found.shares[0].effect.abs(), found.bound, 0.01);
    Ok(())
}

#[test]
fn earlier_steps_have_a_share_in_a_training_run() -> Result<()> {
    fn check<S: Scalar>() -> Result<()> {
        let batches: Vec<_> = (0..3).map(Mlp::batch).collect();
        let mut optimizer = Optimizer::new(AdamW::default())?;
        let run = Mlp::seeded(0).bound_steps::<S>(
            Bound::Tight,
            &batches,
            cross_entropy,
            &mut optimizer,
        )?;
        let found = run.blame("updated/out.weight")?;
        assert_eq!(
            (&*found.shares[0].operation, found.shares[0].origin),
            ("param/out.weight", Origin::EarlierSteps)
        );
        assert_close(explained(&found).abs(), found.bound, 0.01);
        Ok(())
    }
    check::<f32>()?;
    check::<f64>()
}
