//! Writes safetensors files, straight from the tensors' own memory.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};

use super::{Approx, Data};
use crate::support::disk::{Draft, stage};

/// The contents of a safetensors file.
#[derive(Default)]
pub(crate) struct TensorFile {
    metadata: Option<HashMap<String, String>>,
    tensors: BTreeMap<String, (Vec<usize>, Data)>,
}

impl TensorFile {
    pub fn note(&mut self, key: &str, value: impl ToString) {
        self.metadata.get_or_insert_default().insert(key.into(), value.to_string());
    }

    pub fn add(&mut self, key: &str, dims: &[usize], data: Data) -> Result<(), String> {
        match self.tensors.insert(key.into(), (dims.into(), data)) {
            Some(_) => Err(format!("two tensors would be saved as {key:?}")),
            None => Ok(()),
        }
    }

    /// See [`stage`]. The library's own writer neither syncs the file nor gives it the usual
    /// permissions.
    pub fn stage(self, folder: &Path) -> io::Result<Draft> {
        let mut tensors: Vec<_> =
            self.tensors.iter().map(|(key, (dims, data))| (key, dims, data.bytes())).collect();
        // The widest elements come first, so that all are aligned.
        tensors.sort_by_key(|(_, _, (dtype, _))| std::cmp::Reverse(dtype.bitsize()));
        let mut end = 0;
        let infos = tensors.iter().map(|&(key, dims, (dtype, bytes))| {
            end += bytes.len();
            let data_offsets = (end - bytes.len(), end);
            (key.clone(), TensorInfo { dtype, shape: dims.clone(), data_offsets })
        });
        let metadata = Metadata::new(self.metadata, infos.collect()).map_err(io::Error::other)?;
        let mut header = serde_json::to_vec(&metadata)?;
        header.resize(header.len().next_multiple_of(8), b' ');

        let length = (header.len() as u64).to_le_bytes();
        let elements = tensors.iter().map(|(_, _, (_, bytes))| *bytes);
        stage(folder, [&length[..], &header].into_iter().chain(elements))
    }
}

impl Approx {
    /// Whether two binary tensors have the same shape, type, bits and declared errors.
    pub(crate) fn is_identical_to(&self, other: &Self) -> bool {
        let errors = [self, other].map(|tensor| tensor.error.as_ref().map(|errors| &errors[..]));
        self.dims == other.dims && errors[0] == errors[1] && self.data.bytes() == other.data.bytes()
    }
}

impl Data {
    /// The elements as a safetensors file holds them. They must be [binary](Approx::in_binary).
    pub(crate) fn bytes(&self) -> (Dtype, &[u8]) {
        const { assert!(cfg!(target_endian = "little"), "safetensors files are little-endian") };
        match self {
            Self::F32(values) => (Dtype::F32, bytemuck::cast_slice(values)),
            Self::F64(values) => (Dtype::F64, bytemuck::cast_slice(values)),
            Self::Int(values) => (Dtype::I64, bytemuck::cast_slice(values)),
            Self::Real(_) => unreachable!("reals are rounded before they are saved"),
        }
    }
}
