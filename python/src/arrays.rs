//! Python's arrays as the library's.

use numpy::PyReadonlyArrayDyn;
use pyo3::prelude::*;
use ulpine::Approx;
use ulpine::onnx::ElementType;
use ulpine::profile::Format;

use crate::failure::invalid;

/// A copy of a `ulpine._arrays.Array`.
#[derive(Clone)]
pub struct Array {
    pub element: ElementType,
    pub values: Approx,
}

#[derive(FromPyObject)]
enum Elements<'py> {
    F32(PyReadonlyArrayDyn<'py, f32>),
    F64(PyReadonlyArrayDyn<'py, f64>),
    Int(PyReadonlyArrayDyn<'py, i64>),
    /// The bits of f16s or bf16s.
    Bits(PyReadonlyArrayDyn<'py, u16>),
}

impl<'py> FromPyObject<'_, 'py> for Array {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (dtype, elements): (String, Elements) = array.extract()?;
        let element = element_type(&dtype)?;
        let values = match (elements, element) {
            (Elements::F32(all), _) => Approx::new(&all.as_array()),
            (Elements::F64(all), _) => Approx::new(&all.as_array()),
            (Elements::Int(all), _) => Approx::new(&all.as_array()),
            (Elements::Bits(all), ElementType::Float(Format::BF16)) => {
                Approx::from_bf16_bits(&all.as_array())
            }
            (Elements::Bits(all), _) => Approx::from_f16_bits(&all.as_array()),
        };
        Ok(Self { element, values })
    }
}

/// The type with the name that NumPy gives it.
pub fn element_type(name: &str) -> PyResult<ElementType> {
    let floats = [Format::F32, Format::BF16, Format::F16, Format::F64].map(ElementType::Float);
    let integers = [64, 32, 16, 8].map(|bits| [ElementType::Int(bits), ElementType::Uint(bits)]);
    let mut all = floats.into_iter().chain([ElementType::Bool]).chain(integers.concat());
    all.find(|own| own.to_string() == name)
        .ok_or_else(|| invalid(format!("tensors of {name} are not supported")))
}
