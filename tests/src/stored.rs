//! Reads safetensors files.

use std::collections::BTreeMap;

use ndarray::ArrayD;
use safetensors::{Dtype, SafeTensors};

/// Tensors by key, widened to f64.
pub type Arrays = BTreeMap<String, ArrayD<f64>>;

/// Every tensor of a file.
pub fn read_arrays(file: &[u8]) -> Arrays {
    let tensors = SafeTensors::deserialize(file).expect("a safetensors file").tensors();
    let arrays = tensors.into_iter().map(|(key, view)| {
        let values = match view.dtype() {
            Dtype::F32 => decode(view.data(), |bytes| f32::from_le_bytes(bytes).into()),
            Dtype::F64 => decode(view.data(), f64::from_le_bytes),
            Dtype::I64 => decode(view.data(), |bytes| i64::from_le_bytes(bytes) as f64),
            other => panic!("`{key}` has the type {other:?}"),
        };
        (key, ArrayD::from_shape_vec(view.shape(), values).expect("the file was validated"))
    });
    arrays.collect()
}

fn decode<const N: usize>(data: &[u8], value: fn([u8; N]) -> f64) -> Vec<f64> {
    data.as_chunks().0.iter().copied().map(value).collect()
}
