//! Lost updates and lost decay are counted over all steps, and steps of 0 are not lost.

use ulpine::FindingKind::*;
use ulpine::Result;
use ulpine::formats::BF16;
use ulpine::optim::{Contract, Update};
use ulpine::prelude::*;
use ulpine::shape::Dyn;
use ulpine_tests::assert_mentions;

use crate::{alarms, descend, the};

#[test]
fn the_count_is_that_of_a_plain_loop() -> Result<()> {
    let (start, rate, steps) = ([0.0, 1.0, 1.0 - 3.0 * f32::EPSILON, 8.0], 2_f32.powi(-24), 12);
    let (mut p, mut lost) = (start, 0);
    for _ in 0..steps {
        lost += p.iter().filter(|&&p| p + rate == p).count();
        p = p.map(|p| p + rate);
    }
    let rule = Sgd { rate: rate.into(), weight_decay: 0.0 };
    let findings = descend::<f32, 4>(start, (&[-1.0; 4], steps), rule)?.findings()?;
    assert_eq!((the(&findings, LostUpdate).count, lost), (lost, 30));
    Ok(())
}

#[test]
fn losing_little_of_the_movement_is_not_alarming() -> Result<()> {
    let rule = Sgd { rate: 0.01, weight_decay: 0.0 };
    let findings = descend::<f32, 2>([1.0; 2], (&[1.0, 1e-7], 2), rule)?.findings()?;
    assert_mentions(the(&findings, LostUpdate), &["under 1% of its movement"]);
    assert_eq!(alarms(&findings), []);
    Ok(())
}

#[test]
fn a_printed_report_shows_an_alarming_loss_although_the_parameter_moved() -> Result<()> {
    // A step of 2^-10 moves the first element exactly, and is lost on the second.
    let rule = Sgd { rate: 2_f64.powi(-10), weight_decay: 0.0 };
    for (steps, count) in [(1, "1 element."), (3, "3 elements, summed over those steps")] {
        let report = descend::<BF16, 2>([0.0, 1.0], (&[1.0; 2], steps), rule)?;
        assert_mentions(&report, &["Alarming: lost update at Ulpine's sgd.rs:", count]);
        assert_mentions(&report, &[the(&report.findings()?, LostUpdate).to_string().as_str()]);
    }
    Ok(())
}

#[test]
fn a_step_of_zero_is_not_lost_and_one_below_f64_is() -> Result<()> {
    let still = AdamW { rate: 0.0, ..AdamW::default() };
    assert!(descend::<BF16, 1>([1.0], (&[1.0], 2), still)?.findings()?.is_empty());
    assert!(descend::<BF16, 1>([1.0], (&[0.0], 2), Sgd::default())?.findings()?.is_empty());
    assert!(descend::<f32, 1>([1.0], (&[0.0], 2), Adam::default())?.findings()?.is_empty());
    let findings = descend::<f64, 1>([1.0], (&[1e-30], 2), Sgd::default())?.findings()?;
    assert_eq!(the(&findings, LostUpdate).count, 2);
    Ok(())
}

/// Decays as PyTorch's AdamW does, by a factor.
struct Shrinking(f64);

impl Contract for Shrinking {
    fn name(&self) -> &str {
        "Shrinking"
    }
    fn check(&self) -> Result<()> {
        Ok(())
    }
    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        step.param * (1.0 - Constant::from(self.0)) - step.grad * 0.01
    }
}

#[test]
fn a_factor_that_rounds_to_one_loses_the_decay_while_the_parameter_moves() -> Result<()> {
    let findings = descend::<f32, 2>([1.0, 2.0], (&[1.0; 2], 3), Shrinking(1e-8))?.findings()?;
    assert_eq!((alarms(&findings), findings[0].count), (vec![LostDecay], 6));
    assert_mentions(&findings[0], &[file!()]);
    assert!(descend::<f32, 2>([1.0, 2.0], (&[1.0; 2], 3), Shrinking(1e-5))?.findings()?.is_empty());
    Ok(())
}
