//! Overflows and NaNs are found where they begin, and only those that reach a result.

use ulpine::FindingKind::*;
use ulpine::formats::{E4M3, F16, Saturating};
use ulpine::{Error, Limits, Result};
use ulpine_tests::{assert_mentions, for_each_scalar};

use crate::{Function, alarms, backward, forward, the};

#[test]
fn the_side_that_was_not_chosen_is_no_fault_until_the_backward_pass_reads_it() -> Result<()> {
    let guarded: Function = |x, _| x.greater(0.0).select(x.sqrt(), 0.0);
    let x = [4.0, -1.0, -2.0];
    for_each_scalar!(S => assert!(forward::<S>(guarded, &x, &[0.0])?.findings()?.is_empty()));
    let findings = backward::<f32>(guarded, &x, &[0.0]).findings()?;
    let nan = the(&findings, NaN);
    assert_eq!((nan.count, nan.element.clone()), (2, Some(vec![1])));
    assert_eq!(nan.affects, ["grad/input/a"]);
    Ok(())
}

#[test]
fn every_scalar_names_a_stored_nan_and_a_division_by_zero_apart() -> Result<()> {
    for_each_scalar!(S => {
        let findings = forward::<S>(|a, b| a / b, &[f64::NAN, 1.0, 2.0], &[1.0, 0.0, 0.0])?.findings()?;
        assert_eq!(alarms(&findings), [NaN, DivisionByZero]);
        assert_eq!((&*findings[0].operation, findings[0].count), ("input/a", 1));
        assert_eq!((&*findings[1].operation, findings[1].count), ("division", 2));
    });
    Ok(())
}

#[test]
fn an_overflow_that_harms_nothing_is_not_alarming() -> Result<()> {
    let report = forward::<f32>(|x, _| 1.0 / (1.0 + (-x).exp()), &[-100.0, 1.0], &[0.0])?;
    let findings = report.findings()?;
    assert_mentions(the(&findings, Overflow), &["exp", "No result was harmed"]);
    assert!(findings.alarming().is_empty() && !report.to_string().contains("Alarming"));
    Ok(())
}

#[test]
fn narrow_formats_overflow_in_their_own_ways() -> Result<()> {
    let square: Function = |x, _| x.square();
    let reports = [
        forward::<F16>(square, &[2.0, 256.0], &[0.0])?,
        forward::<E4M3>(square, &[2.0, 32.0], &[0.0])?,
        forward::<Saturating<E4M3>>(square, &[2.0, 32.0], &[0.0])?,
    ];
    for report in reports {
        let findings = report.findings()?;
        assert_eq!(alarms(&findings), [Overflow]);
        assert_eq!((&*findings[0].operation, &findings[0].element), ("square", &Some(vec![1])));
    }
    Ok(())
}

#[test]
fn more_origins_than_fit_in_one_pass_are_all_found() -> Result<()> {
    let many: Function = |x, _| (1..70).fold(x.exp(), |sum, _| sum + x.exp());
    assert_eq!(alarms(&forward::<f32>(many, &[96.0], &[0.0])?.findings()?), [Overflow; 70]);
    Ok(())
}

#[test]
fn findings_keep_to_the_memory_limit() -> Result<()> {
    let report = forward::<f32>(|x, _| x / (x * x), &[1e30; 1000], &[0.0])?;
    Limits { memory: 10_000, ..Limits::default() }.apply(|| {
        assert!(matches!(report.findings(), Err(Error::Memory { .. })));
        assert_mentions(&report, &["badly wrong, but was not looked into"]);
    });
    Ok(())
}
