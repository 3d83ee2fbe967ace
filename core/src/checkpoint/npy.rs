//! NumPy's `.npy` files.

use std::io::Read;
use std::path::Path;

use ndarray_npy::npy::header::Header;

use super::encoding::{ByteOrder, Encoding, as_text, element_count, open};
use super::view::View;
use super::{Failure, in_file};
use crate::data::Approx;
use crate::error::Result;

/// NumPy's own limit.
const MAX_HEADER_BYTES: usize = 10_000;
const ORDINARY: &str = "only f16, f32, f64, integers and booleans can be read";

/// Reads an array that `numpy.save` wrote, in either byte order and either memory order.
///
/// No value changes: f16 widens to f32, and booleans become the integers 0 and 1.
/// [`Approx::to_floats`] makes integers fit for a [`Tensor`](crate::Tensor).
pub fn read_npy(path: impl AsRef<Path>) -> Result<Approx> {
    in_file(path.as_ref(), read(path.as_ref()))
}

fn read(path: &Path) -> Result<Approx, Failure> {
    let (mut file, length) = open(path)?;
    let header = header_bytes(&mut file)?;
    let data_bytes = length.saturating_sub(header.len() as u64);
    let Header { type_descriptor, layout, shape: mut dims } = Header::from_reader(&mut &header[..])
        .map_err(|error| format!("its header is invalid: {}", as_text(error)))?;
    let (encoding, order) = (type_descriptor.as_string().and_then(|text| parse_dtype(text)))
        .ok_or_else(|| format!("its dtype is {}, but {ORDINARY}", as_text(&type_descriptor)))?;
    let count = element_count(&dims).ok_or_else(|| format!("no array has the shape {dims:?}"))?;
    let needed = (count * encoding.bytes()) as u64;
    if needed != data_bytes {
        let problem =
            format!("takes {needed} bytes, but the file has {data_bytes} after its header");
        return Err(format!("an array of shape {dims:?} {problem}").into());
    }
    let data = encoding.read(file, count, order)?;
    if !layout.is_fortran() {
        return Ok(Approx::exact(dims, data));
    }
    dims.reverse();
    Ok(View::Transposed.apply(Approx::exact(dims, data)))
}

/// All that comes before the data, if it is small and flat enough to give to the parser, which
/// trusts the stated length and recurses at each bracket.
fn header_bytes(file: &mut impl Read) -> Result<Vec<u8>, Failure> {
    let mut header = Vec::new();
    file.take(12).read_to_end(&mut header)?;
    let (start, length) = match header.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, _, _]) => (10, usize::from(u16::from_le_bytes([a, b]))),
        Some(&[_, _, a, b, c, d]) => (12, u32::from_le_bytes([a, b, c, d]) as usize),
        Some(_) => return Err("it ends inside its header".into()),
        None if header.starts_with(b"PK") => {
            return Err("this is a zip archive, such as an .npz, and not an .npy file".into());
        }
        None => return Err("this is not an .npy file".into()),
    };
    if !(2..=MAX_HEADER_BYTES).contains(&length) {
        return Err(format!("it claims a header of {length} bytes").into());
    }
    header.resize(start + length, 0);
    file.read_exact(&mut header[12..]).map_err(|_| "it ends inside its header")?;
    if header[start..].iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err(format!("its dtype is structured, but {ORDINARY}").into());
    }
    Ok(header)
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
