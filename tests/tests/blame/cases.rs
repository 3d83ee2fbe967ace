//! The known faults whose cause Ulpine should name.

use ulpine::float::BinaryFormat;
use ulpine::formats::BF16;
use ulpine::prelude::*;
use ulpine::{Pass, Result};
use ulpine_tests::case::Case;
use ulpine_tests::formula::{Any, Formula, only};

use crate::{assert_close, blame, culprit, explained};

#[test]
fn ln_one_pass() {
    const VARIANCE: u32 = line!() + 2;
    fn one_pass(x: Any, epsilon: Any) -> Any {
        let variance = x.square().mean() - x.mean().square();
        (x - x.mean()) / (epsilon + variance).sqrt()
    }
    fn two_pass(x: Any, epsilon: Any) -> Any {
        (x - x.mean()) / (epsilon + (x - x.mean()).square().mean()).sqrt()
    }
    let case = Case::new("ln_one_pass");
    let (x, epsilon) = (case.input("x"), case.input("eps"));
    let found = blame::<f32>(one_pass, &x, &epsilon);
    let error = found.computed - case.numbers("/exact")[found.index[0]];
    assert!(error.abs() > 0.5);
    assert_close(explained(&found), error, 1e-5);
    let cancellation = found.shares[0].cancellation.as_ref().unwrap();
    assert_eq!(
        (cancellation.operation, cancellation.place.location.line()),
        ("subtraction", VARIANCE)
    );
    assert!(cancellation.factor > 1e6, "{found}");
    assert!(blame::<f32>(two_pass, &x, &epsilon).bound < 1e-6);
}

#[test]
fn sigmoid_grad() -> Result<()> {
    let case = Case::new("sigmoid_grad");
    let rebuilt = Formula::new(|x, _| x.sigmoid() * (1.0 - x.sigmoid()));
    let bounds = rebuilt.context(&only(&case.input("x")))?.bounds::<f32>(Bound::Tight)?;
    for (index, exact) in case.numbers("/exact").into_iter().enumerate() {
        let found = bounds.blame_element("output/prediction", &[index])?;
        assert_close(explained(&found), found.computed - exact, 1e-4);
        match case.input("x")[index] > 0.0 {
            true => assert_eq!(culprit(&found), ("addition", Some("subtraction")), "{found}"),
            false => assert!(found.shares.iter().all(|share| share.cancellation.is_none())),
        }
    }
    Ok(())
}

#[test]
fn a_cancellation_in_a_derivative_is_found_in_the_backward_pass() -> Result<()> {
    // The product rule gives (1 − s) − s, which cancels near x = 0.
    let formula = Formula::new(|x, _| {
        let s = x.sigmoid();
        s * (1.0 - s)
    });
    let found =
        formula.bound_gradients::<f32>(Bound::Tight, &only(&[1e-3])).blame("grad/input/a")?;
    assert_eq!(found.shares[0].place.as_ref().unwrap().pass, Pass::Forward);
    assert_eq!(found.shares[0].cancellation.as_ref().unwrap().place.pass, Pass::Backward);
    Ok(())
}

#[test]
fn gelu_tail() {
    let case = Case::new("gelu_tail");
    let with_erf = |x: Any, _| x * 0.5 * (1.0 + (x * Constant::from(0.5).sqrt()).erf());
    for (x, exact) in case.input("x").into_iter().zip(case.numbers("/exact/value")) {
        let found = blame::<f32>(with_erf, &[x], &[0.0]);
        assert_eq!(culprit(&found), ("erf", Some("addition")), "{found}");
        assert_close(found.shares[0].effect, found.computed - exact, 1e-3);

        let with_erfc = blame::<f32>(|x, _| x.gelu(), &[x], &[0.0]);
        assert!(with_erfc.shares.iter().all(|share| share.cancellation.is_none()));
        assert!(with_erfc.bound < 1e-4 * found.bound);
    }
}

#[test]
fn rope_bf16_position() {
    let case = Case::new("rope_bf16_position");
    let angle =
        |position: Any, frequency: Any| (position.cast(BinaryFormat::BF16) * frequency).cos();
    let found = blame::<f32>(angle, &case.input("pos"), &case.input("freq"));
    assert_eq!(culprit(&found), ("a cast", None));
    // The derivative at either end would give less than half of this.
    assert_close(found.shares[0].effect, found.computed - case.numbers("/exact")[0], 1e-6);
    assert!(found.shares[1..].iter().all(|share| share.effect.abs() < 1e-7));
}

#[test]
fn adam_bias_correction() {
    let case = Case::new("adam_bias_correction");
    let (beta, exact) = (case.input("beta"), |pointer| case.numbers(pointer)[1]);

    // A stored β is exact as it is stored, so only its square is rounded.
    let stored = blame::<f32>(|beta, _| 1.0 - beta.square(), &beta, &[0.0]);
    assert_eq!((culprit(&stored), stored.shares.len()), (("square", Some("subtraction")), 1));
    assert_close(explained(&stored), stored.computed - exact("/exact/beta_as_f32"), 1e-6);

    // A written β is the decimal, so rounding it has a share.
    let decimal = exact("/exact/beta_as_decimal_0_999");
    let written = blame::<f32>(|zero, _| 1.0 - (zero + 0.999).square(), &[0.0], &[0.0]);
    assert_eq!(culprit(&written), ("a constant", Some("subtraction")));
    assert_close(explained(&written), written.computed - decimal, 1e-6);

    // In bf16, β itself becomes 1.
    let narrow = blame::<BF16>(|beta, _| 1.0 - beta.square(), &beta, &[0.0]);
    assert_eq!(culprit(&narrow), ("input/a", Some("subtraction")));
    assert_eq!(narrow.shares[0].cancellation.as_ref().unwrap().factor, f64::INFINITY);

    // An expression of constants is rounded once, after it has cancelled.
    let folded = |zero: Any, _| zero + (1.0 - Constant::from(0.999).powi(2));
    let folded = blame::<f32>(folded, &[0.0], &[0.0]);
    assert_eq!(culprit(&folded), ("a constant", None));
    assert_close(explained(&folded), folded.computed - decimal, 1e-6);
}
