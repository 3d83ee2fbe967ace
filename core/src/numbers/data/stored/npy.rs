//! NumPy's `.npy` files.

use std::io::Read;
use std::path::Path;

use serde_json::Value;

use super::encoding::{ByteOrder, Encoding, element_count, open};
use super::view::View;
use crate::numbers::data::Approx;
use crate::support::error::{Error, Failure, Result, in_file};
use crate::support::limits::check_memory;
use crate::support::text::excerpt;

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;

/// Reads an array that `numpy.save` wrote, in either byte order and either memory order.
///
/// No value changes: f16 widens to f32, and booleans become the integers 0 and 1.
/// [`Approx::to_floats`] makes integers fit for a [`Tensor`](struct@crate::Tensor).
pub fn read_npy(path: impl AsRef<Path>) -> Result<Approx> {
    let path = path.as_ref();
    in_file(path, open(path).and_then(|(mut file, length)| read(&mut file, length)))
        .map(|own| own.0)
}

/// Like [`read_npy`], from the next `length` bytes of `source`, such as a member of an `.npz`.
pub fn read_npy_from(source: &mut dyn Read, length: u64) -> Result<Approx> {
    Ok(read_npy_with_width(source, length)?.0)
}

/// The same, and whether the file had f16.
pub(crate) fn read_npy_with_width(source: &mut dyn Read, length: u64) -> Result<(Approx, bool)> {
    read(source, length).map_err(|cause| Error::Invalid(cause.to_string()))
}

fn read(source: &mut dyn Read, length: u64) -> Result<(Approx, bool), Failure> {
    let mut file = source.take(length);
    let header = read_header(&mut file)?;
    let data_bytes = file.limit();
    let invalid = || format!("its header is invalid: {}", excerpt(header.trim(), 400));
    let (dtype, is_fortran, mut dims) = parse_header(&header).ok_or_else(invalid)?;
    let (encoding, order) = dtype.as_str().and_then(parse_dtype).ok_or_else(|| {
        // NumPy has no bf16, and saves that of `ml_dtypes` as two bytes of no type.
        if dtype.as_str().is_some_and(|own| own.ends_with("V2")) {
            return "it holds 2-byte elements of no type, which is how NumPy saves bfloat16: \
                    save them after `.astype(numpy.float32)`, which changes no value, or as safetensors"
                .into();
        }
        let readable = "only f16, f32, f64, integers and booleans can be read";
        format!("its dtype is {}, but {readable}", excerpt(&dtype, 400))
    })?;
    let count = element_count(&dims).ok_or_else(|| format!("no array has the shape {dims:?}"))?;
    let needed = (count * encoding.bytes()) as u64;
    if needed != data_bytes {
        let problem =
            format!("takes {needed} bytes, but the file has {data_bytes} after its header");
        return Err(format!("an array of shape {dims:?} {problem}").into());
    }
    let is_narrow = matches!(encoding, Encoding::F16 | Encoding::F32);
    check_memory(count as u64 * if is_narrow { 4 } else { 8 })?;
    let data = encoding.read(file, count, order)?;
    let is_f16 = encoding == Encoding::F16;
    if !is_fortran {
        return Ok((Approx::exact(dims, data), is_f16));
    }
    dims.reverse();
    Ok((View::Transposed.apply(Approx::exact(dims, data)), is_f16))
}

fn read_header(file: &mut impl Read) -> Result<String, Failure> {
    let mut start = Vec::new();
    file.take(8).read_to_end(&mut start)?;
    let length_bytes = match start.strip_prefix(b"\x93NUMPY") {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        _ if start.starts_with(b"PK") => {
            return Err("this is a zip archive, such as an .npz, and not an .npy file".into());
        }
        _ => return Err("this is not an .npy file of version 1, 2 or 3".into()),
    };
    let mut fill = |bytes: &mut [u8]| file.read_exact(bytes).map_err(|_| "its header is cut off");
    let mut length = [0; 4];
    fill(&mut length[..length_bytes])?;
    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_HEADER_BYTES {
        return Err(format!("it claims a header of {length} bytes").into());
    }
    let mut header = vec![0; length];
    fill(&mut header)?;
    Ok(String::from_utf8_lossy(&header).into())
}

/// The dtype, whether the order is Fortran's, and the shape.
///
/// A header is a Python dict, and JSON once it is respelled. The crates that parse it as Python
/// depend on assembly code, which would make a C toolchain a requirement of this library.
fn parse_header(header: &str) -> Option<(Value, bool, Vec<usize>)> {
    let literals = [("'", "\""), ("True", "true"), ("False", "false")];
    let punctuation = [("(", "["), (")", "]"), (",]", "]"), (",}", "}")];
    let respell = |text: String, (python, json): (&str, &str)| text.replace(python, json);
    let json = literals.into_iter().chain(punctuation).fold(header.replace(' ', ""), respell);
    let fields: Value = serde_json::from_str(&json).ok()?;
    let shape = serde_json::from_value(fields["shape"].clone()).ok()?;
    Some((fields.get("descr")?.clone(), fields["fortran_order"].as_bool()?, shape))
}

fn parse_dtype(text: &str) -> Option<(Encoding, ByteOrder)> {
    let &[order, kind, size] = text.as_bytes() else { return None };
    let bytes = usize::from(size.checked_sub(b'0')?);
    let encoding = match (kind, bytes) {
        (b'f', 2) => Encoding::F16,
        (b'f', 4) => Encoding::F32,
        (b'f', 8) => Encoding::F64,
        (b'i', 1 | 2 | 4 | 8) => Encoding::Signed { bytes },
        (b'u', 1 | 2 | 4 | 8) => Encoding::Unsigned { bytes },
        (b'b', 1) => Encoding::Bool,
        _ => return None,
    };
    match (order, bytes) {
        (b'<', _) | (b'|', 1) => Some((encoding, ByteOrder::Little)),
        (b'>', _) => Some((encoding, ByteOrder::Big)),
        _ => None,
    }
}
