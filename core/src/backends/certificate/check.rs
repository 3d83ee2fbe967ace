//! The checker. It takes only the question from a certificate, and works out the answer itself.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::RULE_SET;
use super::analysis::{BoxAnalysis, Computation};
use super::difference::Differences;
use super::document::{Certificate, Claim, Document};
use super::gate::{Policy, refusal};
use crate::backends::profile::Profile;
use crate::backends::range::Span;
use crate::support::error::{Error, Result};
use crate::support::text::excerpt;

/// A certificate whose claims this library has recomputed. Only
/// [`Evaluate::check`](crate::Evaluate::check) makes one, and it holds nothing that was not
/// recomputed. It prints as the verdict and the claims.
///
/// ```compile_fail
/// # fn forge(certificate: ulpine::certificate::Certificate) {
/// let forged: ulpine::certificate::Checked = certificate.into();
/// # }
/// ```
#[derive(Clone)]
pub struct Checked {
    certificate: Arc<Certificate>,
    older_rule_set: Option<u32>,
    /// Every element's range, row by row, once a replay has needed them.
    pub(super) spans: Arc<OnceLock<Vec<Vec<Span>>>>,
}

impl Checked {
    /// The certificate as the checker made it. Under the same rule set it equals the one given.
    pub fn certificate(&self) -> &Certificate {
        &self.certificate
    }

    /// The rule set of the certificate that was given, if that is older than this library's.
    ///
    /// Its claims were then rechecked by containment. Its rows, graph hash and counts of nodes are
    /// about another expansion of the model, and were set aside.
    pub fn older_rule_set(&self) -> Option<u32> {
        self.older_rule_set
    }

    /// Puts the backend plan through the gate again, with the reader's own policy.
    pub fn accept(&self, policy: &Policy) -> Result<()> {
        for row in &self.document().nodes {
            if let Some(&assumption) = row.assumes.iter().find(|&&one| !policy.allows(one)) {
                return Err(refusal(row.node, &row.label, assumption));
            }
        }
        Ok(())
    }

    pub(super) fn document(&self) -> &Document {
        &self.certificate.0
    }
}

impl fmt::Display for Checked {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.older_rule_set() {
            None => writeln!(f, "Checked: every field was recomputed under rule set {RULE_SET}.")?,
            Some(older) => writeln!(
                f,
                "Checked by containment: the certificate has rule set {older}, and its claims follow \
                 from those below, which rule set {RULE_SET} gives for this model. Its rows, its \
                 graph hash and its audit's counts were NOT checked: do not rely on them."
            )?,
        }
        self.certificate().fmt(f)
    }
}

impl Computation<'_> {
    pub fn check(&self, certificate: &Certificate) -> Result<Checked> {
        let stated = &certificate.0;
        let older_rule_set = Some(stated.rule_set).filter(|&stated| stated < RULE_SET);
        let mut found = self.recompute(stated, &stated.profile.honestly_named())?;
        let mut differences = Differences::default();
        if older_rule_set.is_none() {
            differences.compare("", stated, &found);
        } else {
            follows_from(stated, &found, &mut differences);
            // A reader may go by the name alone, so that is the profile to confirm and to show.
            if let Ok(shipped) = Profile::named(&stated.profile.name)
                && shipped != stated.profile
            {
                found = self.recompute(stated, &shipped)?;
                follows_from(stated, &found, &mut differences);
            }
            if !differences.is_empty() {
                differences.note(|| {
                    format!(
                        "the certificate has rule set {}, and rule set {RULE_SET} does not confirm \
                         it: do not rely on it, and certify the model again",
                        stated.rule_set
                    )
                });
            }
            let claims = stated.claims_without_former_exclusion();
            differences.compare("claims", &claims, &stated.in_words());
        }
        differences.verdict()?;
        let certificate = Arc::new(Certificate(found));
        Ok(Checked { certificate, older_rule_set, spans: Arc::default() })
    }

    /// The certificate that this library makes for the box and the policy of `stated`.
    fn recompute(&self, stated: &Document, profile: &Profile) -> Result<Document> {
        let analysis =
            BoxAnalysis::new(self, stated.ends(), profile).map_err(|error| match error {
                Error::Invalid(problem) => {
                    Error::Check { differences: vec![excerpt(problem, 400)] }
                }
                other => other,
            })?;
        let is_older = stated.rule_set < RULE_SET;
        // The graph may have grown since, past what so many cells are allowed for.
        let cells = if is_older { stated.cells.min(analysis.cell_limit()?) } else { stated.cells };
        match analysis.document(Some(cells), &stated.audit.allowed) {
            Err(error @ (Error::Hazard { .. } | Error::Policy { .. } | Error::Invalid(_))) => {
                let mut differences = Differences::default();
                if !is_older {
                    analysis.compare_identity(stated, &mut differences)?;
                }
                differences.note(|| error.to_string());
                differences.verdict().and(Err(error))
            }
            outcome => outcome,
        }
    }
}

/// Notes where `stated` is about other weights or inputs than `found`, or says more than it.
fn follows_from(stated: &Document, found: &Document, differences: &mut Differences) {
    differences.compare("weights_sha256", &stated.weights_sha256, &found.weights_sha256);
    differences.compare("sources", &stated.sources, &found.sources);
    let listed: Vec<_> = stated.audit.assumptions().collect();
    for assumption in found.audit.assumptions().filter(|one| !listed.contains(one)) {
        differences.note(|| format!("audit.assumed leaves out `{assumption}`"));
    }
    let by_key: HashMap<&str, &Claim> = found.results.iter().map(|x| (x.key(), x)).collect();
    if stated.results.is_empty() {
        differences.note(|| "results is empty".into());
    }
    for claim in &stated.results {
        let path = format!("results[{}]", claim.key);
        let Some(own) = by_key.get(claim.key()) else {
            differences.note(|| format!("{path} is not a result of the model"));
            continue;
        };
        differences.compare(&format!("{path}.shape"), &claim.shape, &own.shape);
        let ends = [
            ("low", claim.low(), own.low(), claim.low() <= own.low()),
            ("high", claim.high(), own.high(), claim.high() >= own.high()),
            ("error", claim.error(), own.error(), claim.error() >= own.error()),
        ];
        for (field, claimed, shown, _) in ends.into_iter().filter(|(.., follows)| !follows) {
            differences.note(|| {
                format!(
                    "{path}.{field} is {claimed:e} in the certificate, but only {shown:e} is shown"
                )
            });
        }
    }
}
