//! Writes the files that the tests read.

use std::io::Write;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tempfile::NamedTempFile;

/// A key, a type, a shape and bytes.
pub type Stored = (String, Dtype, Vec<usize>, Vec<u8>);

pub fn raw(key: &str, dtype: Dtype, shape: &[usize], bytes: &[u8]) -> Stored {
    (key.into(), dtype, shape.into(), bytes.into())
}

pub fn floats(key: &str, shape: &[usize], values: &[f32]) -> Stored {
    raw(key, Dtype::F32, shape, &values.iter().flat_map(|x| x.to_le_bytes()).collect::<Vec<_>>())
}

pub fn file_of(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

pub fn safetensors(tensors: &[Stored]) -> NamedTempFile {
    let views = tensors.iter().map(|(key, dtype, shape, bytes)| {
        (key, TensorView::new(*dtype, shape.clone(), bytes).unwrap())
    });
    file_of(&safetensors::serialize(views, None).unwrap())
}

pub fn tensors_of(path: impl AsRef<Path>) -> Vec<Stored> {
    let bytes = std::fs::read(path).unwrap();
    let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.iter().map(|(key, x)| raw(key, x.dtype(), x.shape(), x.data())).collect()
}

pub fn fixture(name: &str) -> String {
    format!("{}/fixtures/{name}.safetensors", env!("CARGO_MANIFEST_DIR"))
}
