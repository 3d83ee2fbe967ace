//! On random programs with awkward values, findings agree with what the bounds show.

use ulpine::formats::{E4M3, F16, Mixed, Saturating};
use ulpine::prelude::*;
use ulpine::{FindingKind, Report, Result, Scalar};
use ulpine_tests::operations::OPERATIONS;
use ulpine_tests::trial::{STORED, Stage, Suite, Trial, bound, seeds};

use crate::page::assert_inert;

/// Checks the findings of a trial, and leaves the bounds themselves to the other audits.
fn examine<S: Scalar>(trial: &Trial, method: Bound) -> Result<Option<Report>> {
    if method == Bound::Running {
        return Ok(None);
    }
    let Some(report) = bound::<S>(trial, method)? else { return Ok(None) };
    let findings = report.findings()?;
    for (key, tensor) in report.tensors() {
        let is_named = findings.alarming().iter().any(|own| own.affects.contains(&key.into()));
        assert!(
            is_named || !tensor.values().iter().any(|x| x.is_nan()),
            "{key}: {report}\n{findings}"
        );
    }
    let blamed = findings.alarming().iter().filter(|own| own.kind != FindingKind::LostDecay);
    for key in blamed.flat_map(|own| own.affects.first()) {
        assert!(report.get(key).unwrap().error() > 0.0, "{key}: {report}\n{findings}");
    }
    assert!(findings.iter().all(|own| own.count > 0), "{findings}");
    if findings.alarming().len() > 1 {
        assert_inert(&report.to_html());
    }
    Ok(None)
}

#[test]
fn every_nan_has_a_finding_and_no_exact_result_has_one() {
    let suite = Suite {
        operations: &[OPERATIONS],
        scalars: &[
            examine::<f32>,
            examine::<f64>,
            examine::<FP32>,
            examine::<Mixed<F16>>,
            examine::<Saturating<E4M3>>,
        ],
    };
    for stage in [Stage::Forward, Stage::Backward, Stage::Update, Stage::Training] {
        suite.audit(stage, seeds(700 + stage as u64, 15), (STORED.0, &[]));
    }
}
