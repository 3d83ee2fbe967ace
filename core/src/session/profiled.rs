//! The running bound under a backend's profile.

use std::collections::HashMap;
use std::sync::Arc;

use super::evaluate::Method;
use super::program::Program;
use crate::bound::Bounded;
use crate::error::Result;
use crate::profile::Profile;
use crate::range::{Boxes, analyse};
use crate::report::Report;

impl Program {
    /// The bounds of `method`, raised until they hold for every execution that `profile` allows.
    pub(super) fn bound_under(
        &self,
        method: Method,
        profile: &Profile,
        wants: fn(&str) -> bool,
    ) -> Result<(Report, HashMap<String, Bounded>)> {
        let (keys, nodes) = self.select(wants);
        let analysis = analyse(&self.run()?, &Boxes::new(), profile, &nodes, &mut |_, _| {})?;
        let hazard = analysis.hazard.map(|(_, cause)| Arc::new(cause));
        let (mut report, own) = self.bound(method, wants)?;
        let raised = own.iter().zip(&analysis.results).map(|((_, own), spans)| {
            own.bounded.at_least(spans.iter().map(|span| span.error), hazard.as_ref())
        });
        let results: HashMap<String, Bounded> = keys.into_iter().zip(raised).collect();
        report.tensors.iter_mut().for_each(|(key, tensor)| *tensor = results[key].clone());
        report.profile = Some(profile.name.clone());
        Ok((report, results))
    }
}
