//! The running bound under a backend's profile.

use std::collections::HashMap;
use std::sync::Arc;

use super::bounding::Method;
use super::program::Program;
use crate::backends::profile::Profile;
use crate::backends::range::{Boxes, Span, analyse};
use crate::bounds::Bounded;
use crate::explanation::report::Report;
use crate::numbers::scalar::Engine;
use crate::support::error::Result;
use crate::support::key::Key;

impl Program {
    /// The bounds of `method`, made to hold for every execution that `profile` allows.
    pub(super) fn bound_under(
        &self,
        method: Method,
        profile: &Profile,
        wants: fn(&Key) -> bool,
    ) -> Result<(Report, HashMap<Key, Bounded>)> {
        let (keys, nodes) = self.select(wants);
        let analysis = analyse(&self.run()?, &Boxes::new(), profile, &nodes, &mut |_, _| {})?;
        let hazard = analysis.hazard.map(|(_, cause)| Arc::new(cause));
        // Even where the profile covers the scalar, this pass gives the values, the kinks and the
        // margins.
        let (mut report, own) = self.bound(method, wants)?;
        let is_allowed = matches!(method.engine, Engine::F32 | Engine::IEEE32Exec)
            && profile.leaves_out_ulpine().is_none();
        let raised = own.iter().zip(&analysis.results).map(|((_, own), spans)| {
            let bound = |(span, &own): (&Span, &f64)| {
                if is_allowed { span.error } else { span.error.max(own) }
            };
            own.bounded.with_bounds(
                spans.iter().zip(own.bounded.bounds.iter()).map(bound),
                hazard.as_ref(),
            )
        });
        let results: HashMap<Key, Bounded> = keys.into_iter().zip(raised).collect();
        report.tensors.iter_mut().for_each(|(key, tensor)| *tensor = results[key].clone());
        report.profile = Some(profile.honestly_named().name);
        Ok((report, results))
    }
}
