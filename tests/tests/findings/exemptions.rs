//! A parameter can be exempted from one budget, and the others stay as they are.

use ndarray::array;
use ulpine::formats::BF16;
use ulpine::prelude::*;
use ulpine::{Quantity, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Formula, only};

/// Softmax cannot see `shift`, so its gradient is noise.
#[derive(Model)]
struct Scores {
    shift: Param![1],
    layer: Linear<2, 3>,
}

#[derive(Model)]
#[budgets(case = step, exempt = ["idle"])]
struct Net {
    #[budget(grad = 1e-6)]
    #[budget(relative_grad = 1e-5, relative_update = 1e-2, exempt = ["*.shift"])]
    scores: Scores,
    #[budget(grad = 1e-6)]
    head: Linear<3, 3>,
    idle: Param![1],
}

#[forward]
impl Net {
    fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 3] {
        let scores = self.scores.layer.forward(x) + self.scores.shift.tensor();
        self.head.forward(scores.softmax())
    }
}

fn step() -> Result<Step<Net>> {
    let batch = (array![[0.3_f32, -1.1], [0.9, 0.4], [-0.7, 1.3]], array![0, 2, 1]);
    let scores = Scores { shift: Param::filled(0.375), layer: Linear::seeded(1) };
    let mut net = Net { scores, head: Linear::seeded(2), idle: Param::filled(1.0) };
    net.bound_step::<f32>(&batch, cross_entropy, &mut Optimizer::new(AdamW::default())?)
}

#[test]
fn an_exemption_frees_only_what_it_names() -> Result<()> {
    let (step, relative) = (step()?, [(Quantity::RelativeGrad, 1e-5)]);
    let report = step.report();
    assert_mentions(report.check("scores", &relative).unwrap_err(), &["`scores.shift`"]);
    assert_eq!(report.check_except("scores", &relative, &["scores.shift"]), Ok(()));
    assert_mentions(report.check_except("", &relative, &["*.shift"]).unwrap_err(), &["`idle`"]);
    assert_eq!(report.check_except("", &relative, &["*.shift", "idle"]), Ok(()));

    for quantity in [Quantity::Grad, Quantity::Update, Quantity::State] {
        let failure = report.check_except("scores", &[(quantity, 0.0)], &["scores.shift"]);
        let failure = failure.unwrap_err().to_string();
        assert!(failure.contains("`scores.layer.bias") && !failure.contains("`scores.shift"));
    }
    Ok(())
}

#[test]
fn an_exemption_must_name_a_parameter_and_leave_one() -> Result<()> {
    let (step, generous) = (step()?, [(Quantity::Grad, 1.0)]);
    let check = |exempt| step.report().check_except("scores", &generous, &[exempt]).unwrap_err();
    for idle in ["shift", "scores.shif", "idle", "", "scores.shift.exp_avg"] {
        assert_mentions(check(idle), &[&format!("{idle:?}"), "names no parameter"]);
    }
    assert_mentions(check("scores"), &["applies to no tensor"]);
    Ok(())
}

#[test]
fn a_budget_below_half_an_ulp_says_so() -> Result<()> {
    let x = ulpine_tests::case::Case::new("tolerance_below_one_rounding").input("x");
    let message = |input: &[f64], limit| -> Result<String> {
        let sum = Formula::new(|x, _| x + x + x - x - x);
        let bounds = sum.context(&only(input))?.bounds::<BF16>(Bound::Running)?;
        Ok(bounds.report().check("", &[(Quantity::Output, limit)]).unwrap_err().to_string())
    };
    assert_mentions(message(&x, 0.05)?, &["below half an ulp", "6.25e-2"]);
    assert!(!message(&x, 0.0625)?.contains("half an ulp"));
    Ok(())
}
