use ulpine::ndarray::array;
use ulpine::prelude::*;
use ulpine::{Limits, Looseness, Result, Status};

use crate::{Deep, assert_all_tight, assert_brackets};

#[test]
fn thirty_layers_and_the_first_step_of_adamw_are_tight() -> Result<()> {
    let mut model = Deep::<64>::new(30);
    let mut optimizer = Optimizer::new(AdamW::default())?;
    let step = model.bound_step::<f32>(&Deep::<64>::batch(8, 0), cross_entropy, &mut optimizer)?;
    assert_all_tight(step.report());
    assert_eq!(step.to_string().matches("(worst of 60)").count(), 3, "{step}");
    assert!((128..=512).contains(&step.report().precision()), "{step}");
    assert!(step.to_string().contains(&format!("raised to {} bits", step.report().precision())));
    Ok(())
}

#[test]
fn raised_bounds_bracket_the_exact_errors() -> Result<()> {
    let model = Deep::<8>::new(30);
    let (x, labels) = Deep::<8>::batch(2, 0);
    let optimizer = Optimizer::new(AdamW::default())?;
    let descent = model.context(&x)?.loss(cross_entropy, &labels)?.descend(&optimizer)?;
    let exact = descent.exact()?;
    for step in [descent.bounds::<f32>(Bound::Tight)?, descent.bounds::<f64>(Bound::Tight)?] {
        assert_all_tight(step.report());
        assert!(step.report().precision() > 53);
        for (bounded, exact) in
            step.grad.iter().zip(&exact.grad).chain(step.updated.iter().zip(&exact.updated))
        {
            assert_brackets(bounded.1, exact.1.as_ref().unwrap());
        }
    }
    Ok(())
}

#[test]
fn a_shallow_model_stays_in_f64() -> Result<()> {
    let output = Deep::<16>::new(2).bound_output::<f32>(&Deep::<16>::batch(4, 0).0)?;
    assert_all_tight(output.report());
    assert_eq!(output.report().precision(), 53);
    Ok(())
}

/// A chaotic map, whose balls lose about two bits at each turn.
#[derive(Model)]
struct Logistic {
    #[model(skip)]
    turns: usize,
}

#[forward]
impl Logistic {
    fn forward(&self, x: Tensor![Batch]) -> Tensor![Batch] {
        (0..self.turns).fold(x, |x, _| x * (1.0 - x) * 3.9)
    }
}

#[test]
fn precision_follows_the_depth_up_to_its_limit() -> Result<()> {
    let bound = |turns| Logistic { turns }.bound_output::<f32>(&array![0.3_f32]);
    let [shorter, longer] = [bound(150)?, bound(1200)?];
    assert_all_tight(shorter.report());
    assert_all_tight(longer.report());
    assert!(shorter.report().precision() <= 640, "{shorter}");
    assert!(longer.report().precision() > 2048, "{longer}");

    let limited = Limits { bits: 256, ..Limits::default() }.apply(|| bound(1200))?;
    assert_ne!(limited.status(), Status::Tight);
    assert_eq!(limited.report().precision(), 256);
    assert_eq!(limited.report().looseness(), Some(Looseness::PrecisionLimit));
    assert!(limited.to_string().contains("the precision is at its limit"));
    Ok(())
}

#[test]
fn declared_errors_do_not_raise_the_precision() -> Result<()> {
    let x = Approx::new(&Deep::<16>::batch(4, 0).0).with_error(1e-4)?;
    let output = Deep::<16>::new(6).bound_output::<f64>(&x)?;
    assert_eq!(output.status(), Status::Loose);
    assert_eq!(output.report().precision(), 53);
    assert_eq!(output.report().looseness(), Some(Looseness::DeclaredErrors));
    Ok(())
}

#[test]
fn a_late_declared_error_does_not_hide_the_need_for_precision() -> Result<()> {
    let mut model = Deep::<64>::new(30);
    model.layers[29].bias.declare_error(1e-4)?;
    let output = model.bound_output::<f32>(&Deep::<64>::batch(2, 0).0)?;
    assert!((1e-4..2e-4).contains(&output.error()), "{output}");
    assert_eq!(output.report().looseness(), Some(Looseness::DeclaredErrors));
    Ok(())
}

#[test]
fn a_nan_row_leaves_the_other_rows_their_precision() -> Result<()> {
    let (model, mut x) = (Deep::<64>::new(30), Deep::<64>::batch(2, 0).0);
    x[[0, 0]] = f32::NAN;
    let output = model.bound_output::<f32>(&x)?;
    assert_eq!(output.status(), Status::Unbounded);
    assert!(output.bounds().iter().skip(64).all(|&bound| bound <= 1.01 * output.error_lower()));
    Ok(())
}

#[derive(Model)]
struct Nothing;

#[forward]
impl Nothing {
    fn forward(&self, x: Tensor![Batch]) -> Tensor![Batch] {
        x.exp() - x.exp()
    }
}

#[test]
fn an_exact_zero_made_of_irrational_values_is_tight() -> Result<()> {
    assert_all_tight(Nothing.bound_output::<f32>(&array![1.0_f32])?.report());
    assert_all_tight(Nothing.bound_output::<f64>(&array![1.0_f32])?.report());
    Ok(())
}
