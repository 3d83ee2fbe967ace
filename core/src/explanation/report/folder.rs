//! The run folder. `docs/files.md` describes the format.

use std::path::Path;

use serde_json::{Value, json};

use super::Report;
use crate::bounds::{Bound, Status};
use crate::numbers::data::{Approx, Data, TensorFile};
use crate::support::error::{Failure, Result, in_file};
use crate::support::text::printable_json;

const FORMAT: u32 = 1;

impl Report {
    /// Writes `report.json` and `tensors.safetensors` into `folder`, which is made if need be.
    ///
    /// Files of an earlier run are replaced only when both new ones are complete, and its
    /// `report.html` is removed. Neither a kill nor a second writer leaves files of two runs.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.save_as(folder.as_ref(), &self.to_json())
    }

    /// The same, with `summary` as `report.json`.
    pub(crate) fn save_as(&self, folder: &Path, summary: &Value) -> Result<()> {
        let write = |tensors| self.filing.save_run(folder, tensors, &printable_json(summary));
        in_file(folder, self.tensor_file().and_then(write))
    }

    /// What [`save`](Self::save) writes as `report.json`.
    pub fn to_json(&self) -> Value {
        let tensors = self.tensors().map(|(name, tensor)| {
            json!({
                "name": name,
                "status": tensor.status().to_string(),
                "error_lower": tensor.error_lower(),
                "error_upper": (tensor.status() <= Status::Loose).then(|| tensor.error()),
                "error_estimate": (tensor.status() == Status::Estimate).then(|| tensor.error()),
                "rms_error": tensor.rms_error(),
                "magnitude": tensor.magnitude(),
                "relative_error": tensor.relative_error(),
                "error_relative_to_step": tensor.error_relative_to_step(),
                "cause": tensor.cause().map(ToString::to_string),
            })
        });
        let margins =
            self.margins.iter().map(|(name, low)| json!({ "name": name, "at_least": low }));
        let kinks = self.kinks.iter().map(|kink| {
            json!({ "place": kink.place.to_string(), "hit": kink.hit, "undecided": kink.undecided })
        });
        let curve = self.curve.iter().map(|drift| {
            json!({
                "status": drift.status.to_string(),
                "error_lower": drift.error_lower,
                "error_upper": (drift.status <= Status::Loose).then_some(drift.error),
            })
        });
        json!({
            "format": FORMAT,
            "scalar": self.scalar,
            "bound": self.bound.to_string(),
            "profile": self.profile,
            "optimizer": self.optimizer.as_ref().map(|(name, _)| name),
            "updates_before": self.optimizer.as_ref().map_or(0, |(_, before)| *before),
            "steps": self.steps,
            "refused": self.refused,
            "precision": self.bits,
            "looseness": self.looseness.map(|why| why.to_string()),
            "curve": curve.collect::<Value>(),
            "tensors": tensors.collect::<Value>(),
            "no_gradient": self.no_gradient,
            "margins": margins.collect::<Value>(),
            "notes": self.notes,
            "kinks": kinks.collect::<Value>(),
        })
    }

    fn tensor_file(&self) -> Result<TensorFile, Failure> {
        let mut file = TensorFile::default();
        for (key, stored) in &self.start {
            let Approx { dims, data, error } = stored.in_binary();
            file.add(key, &dims, data.narrowest())?;
            if let Some(errors) = error {
                file.add(&format!("{key}.declared"), &dims, Data::F64(errors))?;
            }
        }
        for (key, tensor) in self.tensors() {
            let Approx { dims, data, .. } = &tensor.computed;
            file.add(key, dims, data.clone().narrowest())?;
            let suffix = if self.bound == Bound::Estimate { "estimate" } else { "bound" };
            file.add(&format!("{key}.{suffix}"), dims, Data::F64(tensor.bounds.clone()))?;
        }
        Ok(file)
    }
}
