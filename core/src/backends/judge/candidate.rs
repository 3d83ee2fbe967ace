//! Tensors that were computed elsewhere.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::io::Read;
use std::path::Path;

use ndarray::{ArrayRef, Dimension};
use safetensors::Dtype;

use crate::backends::profile::Format;
use crate::numbers::data::stored::{Entry, read_entries, read_npy_with_width};
use crate::numbers::data::{Approx, Storable};
use crate::numbers::float::BinaryFormat;
use crate::support::error::Result;
use crate::support::key::Role;

/// The results of one run elsewhere, under the keys of a run folder.
///
/// It must have every `output/…`, and for a backward pass or a step every parameter's `grad/…`,
/// `updated/…` and `updated_state/…`. It may have intermediates (`named/…`), and the gradients of
/// those, of inputs and of outputs (`grad/named/…`, `grad/input/…`, `grad/output/…`). Any
/// `input/…`, `param/…`, `state/…` or `seed/…` must be the model's own.
#[derive(Clone, Default)]
pub struct Candidate {
    pub(super) entries: BTreeMap<String, Entry>,
    pub(super) excused: BTreeSet<String>,
}

impl Candidate {
    /// One with no tensors yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tensors of a safetensors file, such as a run folder's `tensors.safetensors`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self { entries: read_entries(path.as_ref())?, ..Self::new() })
    }

    /// The same with a copy of `array` under `key`, in place of any that was there. An array of
    /// f64 counts as f32 if that holds every element.
    #[must_use]
    pub fn with<A: Storable, D: Dimension>(self, key: &str, array: &ArrayRef<A, D>) -> Self {
        self.with_stored(key, &Approx::new(array))
    }

    /// Like [`with`](Self::with), for a tensor that was read from a file.
    #[must_use]
    pub fn with_stored(mut self, key: &str, tensor: &Approx) -> Self {
        let Approx { dims, data, .. } = tensor.in_binary();
        let values = Approx::exact(dims.clone(), data.narrowest());
        let dtype = values.data.bytes().0;
        self.entries.insert(key.into(), Entry { dtype, dims, values: Some(values) });
        self
    }

    /// Like [`with_stored`](Self::with_stored), for a tensor that was kept in `format`.
    #[must_use]
    pub fn with_format(self, key: &str, tensor: &Approx, format: Format) -> Self {
        let mut candidate = self.with_stored(key, tensor);
        candidate.entries.entry(key.into()).and_modify(|own| match format {
            Format::F16 => own.dtype = Dtype::F16,
            Format::BF16 => own.dtype = Dtype::BF16,
            Format::F64 | Format::F32 | Format::TF32 => {}
        });
        candidate
    }

    /// Like [`with_stored`](Self::with_stored), for the `.npy` file in the next `length` bytes of
    /// `source`. An array of f16 keeps that type.
    pub fn with_npy(self, key: &str, source: &mut dyn Read, length: u64) -> Result<Self> {
        let (array, is_f16) = read_npy_with_width(source, length)?;
        Ok(self.with_format(key, &array, if is_f16 { Format::F16 } else { Format::F64 }))
    }

    /// The same with only the tensors whose keys `keep` accepts.
    #[must_use]
    pub fn filter(mut self, mut keep: impl FnMut(&str) -> bool) -> Self {
        self.entries.retain(|key, _| keep(key));
        self
    }

    /// The same, but it need not have the result `key`, which is then not judged.
    #[must_use]
    pub fn allow_missing(mut self, key: &str) -> Self {
        self.excused.insert(key.into());
        self
    }

    /// Its tensor `key`, if it has one of a type that can be read.
    pub fn get(&self, key: &str) -> Option<&Approx> {
        self.entries.get(key)?.values.as_ref()
    }

    /// The narrowest format that one of its results is saved in. That says which
    /// [profile](crate::backends::profile::Profile::for_format) suits it.
    pub fn narrowest_format(&self) -> Option<Format> {
        let is_result = |key: &str| {
            matches!(Role::parse(key).0, Role::Output | Role::Named | Role::Grad(_))
                && !self.is_companion(key)
        };
        let results = self.entries.iter().filter(|(key, _)| is_result(key));
        results.filter_map(|(_, entry)| format_of(entry)).min_by_key(|format| format.precision())
    }

    /// The format of its tensor `key`, if that has 16 bits.
    pub(super) fn sixteen_bits_of(&self, key: &str) -> Option<BinaryFormat> {
        format_of(self.entries.get(key)?)
            .filter(|own| matches!(own, Format::F16 | Format::BF16))?
            .binary()
    }

    /// Its keys, in alphabetical order.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }
}

pub(super) fn format_of(entry: &Entry) -> Option<Format> {
    match entry.dtype {
        Dtype::F64 => Some(Format::F64),
        Dtype::F32 => Some(Format::F32),
        Dtype::F16 => Some(Format::F16),
        Dtype::BF16 => Some(Format::BF16),
        _ => None,
    }
}

impl fmt::Debug for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.entries.iter().map(|(key, entry)| (key, (entry.dtype, &entry.dims)));
        f.debug_map().entries(entries).finish()
    }
}
