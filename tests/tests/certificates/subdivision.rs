//! Cutting a box into cells.

use ndarray::Array2;
use ulpine::Result;
use ulpine::certificate::InputBox;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Formula, only};

use crate::models::{Small, all_small_networks, refusal, scalar, square};

#[test]
fn more_cells_give_a_tighter_bound() -> Result<()> {
    let (formula, inputs) =
        (Formula::new(|a, _| a / (a + 1.0)), InputBox::new().range("a", 0.0..=999.0));
    let error = |inputs: InputBox| -> Result<f64> {
        Ok(scalar(&formula, 0.0).ranges(&inputs, &Profile::ulpine())?.output.error())
    };
    let [whole, few] = [error(inputs.clone().cells(1))?, error(inputs.clone().cells(8))?];
    let usual = error(inputs)?;
    assert!(usual < few && few < whole && usual < 2e-7, "{whole:e} {few:e} {usual:e}");
    Ok(())
}

#[test]
fn it_clears_a_hazard_that_no_input_meets() -> Result<()> {
    // The divisor is at least 3/4.
    let formula = Formula::new(|a, _| 1.0 / (a * a - a + 1.0));
    let (context, inputs) = (scalar(&formula, 0.0), InputBox::new().range("a", -4.0..=4.0));
    let whole = context.certify(&inputs.clone().cells(1), &Profile::ulpine());
    assert_mentions(whole.unwrap_err(), &["division by zero"]);
    let certificate = context.certify(&inputs, &Profile::ulpine())?;
    assert!(certificate.cells() > 1 && certificate.results()[0].high() >= 4.0 / 3.0);
    assert_eq!(context.check(&certificate)?.certificate(), &certificate);
    Ok(())
}

#[test]
fn no_float_falls_between_two_cells() {
    // A box of few floats is cut down to single ones, and each in turn is the only pole.
    let step = f64::from(f32::EPSILON);
    let formula = Formula::new(|a, b| 1.0 / (a - b));
    for pole in (0..=12).map(|k| 1.0 + f64::from(k) * step) {
        let context = formula.context(&(only(&[0.0]).0, only(&[pole]).0)).unwrap();
        let inputs = InputBox::new().range("a", 1.0..=1.0 + 12.0 * step);
        let error = context.ranges(&inputs, &Profile::ulpine()).unwrap_err();
        assert_mentions(error, &["division by zero"]);
    }
    assert_mentions(refusal(|a, _| 1.0 / a, -3e38, 1e38), &["node "]);
}

#[test]
fn it_is_on_by_default_only_for_few_free_elements() -> Result<()> {
    let (model, profile) = (Small::seeded(0), Profile::ulpine());
    assert!(model.at([0.0; 2]).ranges(&square(), &profile)?.cells() > 1);
    assert_eq!(model.at([0.0; 2]).ranges(&all_small_networks(), &profile)?.cells(), 1);
    assert_eq!(model.at([0.0; 2]).ranges(&all_small_networks().cells(5), &profile)?.cells(), 5);
    let many = model.context(&Array2::<f32>::zeros((33, 2)))?.ranges(&square().cells(2), &profile);
    assert_mentions(many.unwrap_err(), &["at most 64 free elements"]);
    Ok(())
}
