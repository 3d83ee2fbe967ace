//! The run folder. `docs/run-folder.md` describes the format.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use super::Report;
use crate::bound::Status;
use crate::data::{Approx, Data};
use crate::error::{Error, Result};

const FORMAT: u32 = 1;

type Failure = Box<dyn std::error::Error + Send + Sync>;

impl Report {
    /// Writes `report.json` and `tensors.safetensors` into `folder`, which is made if need be.
    ///
    /// Files of an earlier run are replaced only when both new ones are complete.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        self.write(folder).map_err(|source| Error::File { path: folder.into(), source })
    }

    fn write(&self, folder: &Path) -> Result<(), Failure> {
        std::fs::create_dir_all(folder)?;
        let stage = |bytes: Vec<u8>| -> Result<_, Failure> {
            // `create_new` gives the user's usual permissions, which a temporary file lacks.
            let mut file =
                tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            file.write_all(&bytes)?;
            file.as_file().sync_all()?;
            Ok(file)
        };
        let tensors = stage(serialize(&self.all_tensors())?)?;
        let summary = stage(serde_json::to_vec_pretty(&self.summary())?)?;
        tensors.persist(folder.join("tensors.safetensors"))?;
        summary.persist(folder.join("report.json"))?;
        Ok(())
    }

    fn summary(&self) -> Value {
        let tensors = self.tensors().map(|(name, tensor)| {
            json!({
                "name": name,
                "status": tensor.status().to_string(),
                "error_lower": tensor.error_lower(),
                "error_upper": (tensor.status() != Status::Unbounded).then(|| tensor.error()),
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
                "error_upper": drift.error.is_finite().then_some(drift.error),
            })
        });
        json!({
            "format": FORMAT,
            "scalar": self.scalar,
            "bound": self.bound.to_string(),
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
            "kinks": kinks.collect::<Value>(),
        })
    }

    fn all_tensors(&self) -> Vec<(String, &[usize], Data)> {
        let mut all = Vec::new();
        for (key, stored) in &self.start {
            let binary = stored.in_binary();
            all.push((key.clone(), &stored.dims[..], narrowest(binary.data)));
            all.extend(
                binary.error.map(|e| (format!("{key}.declared"), &stored.dims[..], Data::F64(e))),
            );
        }
        for (key, tensor) in self.tensors() {
            let Approx { dims, data, .. } = &tensor.computed;
            all.push((key.into(), dims, narrowest(data.clone())));
            all.push((format!("{key}.bound"), dims, Data::F64(tensor.bounds.clone())));
        }
        all
    }
}

fn narrowest(data: Data) -> Data {
    match &data {
        Data::F64(values) if values.iter().all(|&x| f64::from(x as f32) == x || x.is_nan()) => {
            Data::F32(Arc::new(data.rounded()))
        }
        _ => data,
    }
}

fn serialize(tensors: &[(String, &[usize], Data)]) -> Result<Vec<u8>, Failure> {
    let mut views = std::collections::BTreeMap::new();
    for (key, dims, data) in tensors {
        let (dtype, bytes) = data.bytes();
        if views.insert(key, TensorView::new(dtype, dims.to_vec(), bytes)?).is_some() {
            return Err(format!("two tensors would be saved as {key:?}").into());
        }
    }
    Ok(safetensors::serialize(views, None)?)
}
