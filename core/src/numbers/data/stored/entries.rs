//! Reads every tensor of a safetensors file, whatever it is for.

use std::collections::BTreeMap;
use std::path::Path;

use safetensors::Dtype;

use super::reader::{Reader, encoding_of};
use crate::numbers::data::Approx;
use crate::support::error::{Result, in_file};
use crate::support::limits::check_memory;

/// A tensor as its file describes it.
#[derive(Clone)]
pub(crate) struct Entry {
    pub dtype: Dtype,
    pub dims: Vec<usize>,
    /// `None` if the type cannot be read.
    pub values: Option<Approx>,
}

/// Reads the tensors of a safetensors file whose keys `wanted` accepts. It is asked once about each.
///
/// No value changes: 16-bit floats widen to f32, and booleans become the integers 0 and 1.
pub fn read_safetensors(
    path: impl AsRef<Path>,
    mut wanted: impl FnMut(&str) -> bool,
) -> Result<BTreeMap<String, Approx>> {
    let path = path.as_ref();
    let values = |(key, Entry { dtype, values, .. })| {
        let unreadable = || format!("tensor {key:?} is {dtype:?}, which cannot be read").into();
        let values = in_file(path, values.ok_or_else(unreadable))?;
        Ok((key, values))
    };
    read_some(path, &mut wanted)?.into_iter().map(values).collect()
}

pub(crate) fn read_entries(path: &Path) -> Result<BTreeMap<String, Entry>> {
    read_some(path, &mut |_| true)
}

fn read_some(path: &Path, wanted: &mut dyn FnMut(&str) -> bool) -> Result<BTreeMap<String, Entry>> {
    let mut reader = in_file(path, Reader::open(path))?;
    reader.tensors.retain(|key, _| wanted(key));
    let elements = reader.tensors.values().map(|info| info.shape.iter().product::<usize>() as u64);
    check_memory(elements.sum::<u64>().saturating_mul(size_of::<f64>() as u64))?;
    for info in reader.tensors.values_mut().filter(|info| info.dtype == Dtype::BOOL) {
        info.dtype = Dtype::U8;
    }
    let entries = reader.tensors.iter().map(|(key, info)| {
        let values = encoding_of(info.dtype).map(|_| reader.read(key)).transpose()?;
        Ok((key.clone(), Entry { dtype: info.dtype, dims: info.shape.clone(), values }))
    });
    in_file(path, entries.collect())
}
