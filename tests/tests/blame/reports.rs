//! Blame as users meet it: asked of a report, printed, as JSON, and under a failed budget.

use ulpine::prelude::*;
use ulpine::{Limits, Pass, Quantity, Report, Result};
use ulpine_tests::assert_mentions;

use crate::assert_close;
use crate::models::Mlp;

fn report() -> Result<Report> {
    let mut optimizer = Optimizer::new(AdamW::default())?;
    Ok(Mlp::seeded(0)
        .bound_step::<f32>(&Mlp::batch(0), cross_entropy, &mut optimizer)?
        .report()
        .clone())
}

#[test]
fn the_default_element_is_the_worst() -> Result<()> {
    let report = report()?;
    let (blame, tensor) =
        (report.blame("grad/first.weight")?, report.get("grad/first.weight").unwrap());
    assert_eq!([blame.bound, tensor.bounds()[&blame.index[..]]], [tensor.error(); 2]);
    assert_eq!(blame.computed, tensor.values()[&blame.index[..]]);
    assert_eq!(report.blame_element("grad/first.weight", &blame.index)?, blame);
    assert!(blame.shares.is_sorted_by(|a, b| a.effect.abs() >= b.effect.abs()));
    Ok(())
}

#[test]
fn what_cannot_be_blamed_is_refused() -> Result<()> {
    let report = report()?;
    assert_mentions(report.blame("first.weight").unwrap_err(), &["no result", "output/"]);
    for index in [&[0][..], &[32, 0], &[0, usize::MAX], &[0, 0, 0]] {
        assert_mentions(
            report.blame_element("grad/first.weight", index).unwrap_err(),
            &["[32, 40]"],
        );
    }
    let cramped = Limits { memory: 1000, ..Limits::current() };
    assert_mentions(cramped.apply(|| report.blame("output/loss")).unwrap_err(), &["memory"]);
    Ok(())
}

#[test]
fn a_result_is_blamed_only_once() -> Result<()> {
    let (report, no_room) = (report()?, Limits { memory: 0, ..Limits::current() });
    let first = report.blame("output/loss")?;
    assert_eq!(no_room.apply(|| report.clone().blame("output/loss"))?, first);
    Ok(())
}

#[test]
fn a_renamed_result_keeps_its_blame_and_its_name_stays_text() -> Result<()> {
    let mut report = report()?;
    let before = report.blame("output/loss")?;
    report.rename("output/loss", "output/\u{1b}[2J")?;
    let after = report.blame("output/\u{1b}[2J")?;
    assert_eq!(after.shares, before.shares);
    assert!(!after.to_string().contains('\u{1b}') && report.blame("output/loss").is_err());
    Ok(())
}

#[test]
fn the_text_and_the_json_say_that_shares_are_estimates() -> Result<()> {
    let blame = report()?.blame("grad/first.bias")?;
    assert_mentions(&blame, &["estimates", "Unexplained", "models.rs:", "backward pass of `"]);
    let (json, place) =
        (serde_json::to_value(&blame).unwrap(), blame.shares[0].place.as_ref().unwrap());
    assert_eq!(json["kind"], "estimates");
    assert_eq!(json["shares"][0]["effect"], blame.shares[0].effect);
    assert_eq!(json["shares"][0]["place"]["line"], place.location.line());
    Ok(())
}

#[test]
fn a_failed_budget_prints_the_top_three() -> Result<()> {
    let report = report()?;
    let message = report.check("first.weight", &[(Quantity::Grad, 1e-15)]).unwrap_err().to_string();
    let lines: Vec<&str> = message.lines().map(str::trim).collect();
    assert_mentions(lines[1], &["blame", "`grad/first.weight`", "estimates"]);
    let shares = report.blame("grad/first.weight")?.shares;
    assert_eq!(lines[2..], shares[..3].iter().map(|share| share.to_string()).collect::<Vec<_>>());
    Ok(())
}

#[test]
fn the_error_by_layer_follows_the_passes() -> Result<()> {
    let report = report()?;
    let layers = report.error_by_layer()?;
    let order = |pass| {
        let own = layers.iter().filter(|layer| layer.place.pass == pass);
        own.map(|layer| &*layer.place.layer).collect::<Vec<_>>()
    };
    assert_eq!(order(Pass::Forward), ["first", "", "second", "", "out", ""]);
    assert_eq!(order(Pass::Backward), ["", "out", "", "second", "", "first"]);
    for (layer, key) in [(&layers[4], "output/prediction"), (&layers[5], "output/loss")] {
        assert_close(layer.error, report.get(key).unwrap().error(), 0.01);
        assert_eq!(layer.magnitude, report.get(key).unwrap().magnitude());
    }
    Ok(())
}
