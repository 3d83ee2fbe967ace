//! The elements of a `TensorProto`.

use std::path::Path;
use std::sync::Arc;

use prost::bytes::Bytes;

use super::external::{Folder, read_message};
use super::{ElementType, Outcome, allowance, proto};
use crate::numbers::data::{Approx, Buffer, Data};
use crate::support::error::{Error, Result};
use crate::support::limits::check_memory;

/// Reads a file of one `TensorProto`, such as the `input_0.pb` that comes with many models.
///
/// Booleans become the integers 0 and 1, and narrow floats become the same values in f32.
pub fn read_tensor(path: impl AsRef<Path>) -> Result<Approx> {
    let path = path.as_ref();
    let read = || Reader::beside(path)?.read(proto::decode(&read_message(path)?)?);
    let stored = read().map_err(|cause| Error::File { path: path.into(), source: cause.into() })?;
    Ok(stored.values)
}

/// A tensor from a file.
#[derive(Clone)]
pub(super) struct Stored {
    pub element: ElementType,
    pub values: Approx,
}

/// Reads the tensors of one file, within the limit on memory.
pub(super) struct Reader {
    pub folder: Folder,
    /// The elements read so far.
    pub elements: usize,
    bytes: u64,
}

impl Reader {
    pub fn beside(path: &Path) -> Outcome<Self> {
        // The file itself is held until all of its tensors have been read.
        let bytes = path.metadata().map_or(0, |own| own.len());
        Ok(Self { folder: Folder::of(path)?, elements: 0, bytes })
    }

    pub fn read(&mut self, tensor: proto::Tensor) -> Outcome<Stored> {
        let element = ElementType::numbered(tensor.data_type.into())
            .map_err(|what| format!("{what} is not supported"))?;
        let dims = allowance::shape(&tensor.dims)?;
        let len: usize = dims.iter().product();
        let needed = (len as u64 * u64::from(element.bits())).div_ceil(8);
        self.elements += len;
        self.bytes += len as u64 * if element.is_float() && element.bits() < 64 { 4 } else { 8 };
        let fits = check_memory(self.bytes + if tensor.is_external { needed } else { 0 })
            .map_err(|cause| cause.to_string());
        let bytes = if tensor.is_external {
            fits.clone().and_then(|()| self.folder.read(&tensor.external_data, needed))?
        } else {
            inline_bytes(tensor, element)
        };
        if bytes.len() as u64 != needed {
            let found = bytes.len();
            return Err(format!("{element} {dims:?} takes {needed} bytes, but it has {found}"));
        }
        fits?;
        Ok(Stored { element, values: Approx::exact(dims, elements(&bytes, element, len)?) })
    }
}

/// The elements as `raw_data` would hold them, whichever field they are in.
fn inline_bytes(tensor: proto::Tensor, element: ElementType) -> Bytes {
    fn low_bytes(words: impl Iterator<Item = u64>, width: usize) -> Bytes {
        words.flat_map(|word| word.to_le_bytes().into_iter().take(width)).collect()
    }
    let width = element.bits().div_ceil(8) as usize;
    tensor.raw_data.unwrap_or_else(|| match element {
        ElementType::F32 => low_bytes(tensor.float_data.iter().map(|x| x.to_bits().into()), width),
        ElementType::F64 => low_bytes(tensor.double_data.iter().map(|x| x.to_bits()), width),
        ElementType::I64 => low_bytes(tensor.int64_data.iter().map(|&x| x as u64), width),
        ElementType::Uint(32 | 64) => low_bytes(tensor.uint64_data.into_iter(), width),
        _ => low_bytes(tensor.int32_data.iter().map(|&x| x as u64), width),
    })
}

fn elements(bytes: &[u8], element: ElementType, len: usize) -> Outcome<Data> {
    Ok(match (element, element.binary()) {
        (ElementType::F64, _) => {
            Data::F64(Arc::new(Buffer::mapped(bytes.as_chunks().0, |&x| f64::from_le_bytes(x))))
        }
        (ElementType::F32, _) => {
            Data::F32(Arc::new(Buffer::mapped(bytes.as_chunks().0, |&x| f32::from_le_bytes(x))))
        }
        (ElementType::Small(own), _) => {
            let bits = own.bits() as usize;
            let each = (0..len).map(|at| own.decode(bytes[at * bits / 8] >> (at * bits % 8)));
            Data::F32(Arc::new(Buffer::collect(len, each)))
        }
        (_, Some(format)) => Data::F32(Arc::new(Buffer::mapped(bytes.as_chunks().0, |&x| {
            format.decode(u16::from_le_bytes(x).into())
        }))),
        _ => {
            let (bits, mut integers) = (element.bits() as usize, Buffer::scratch(len));
            for (index, integer) in integers.iter_mut().enumerate() {
                // Types narrower than a byte are packed from its low end.
                let own = &bytes[index * bits / 8..][..bits.div_ceil(8)];
                let word = own.iter().rfold(0, |word, &byte| word << 8 | i128::from(byte));
                *integer = element.wrap(word >> (index * bits % 8))?;
            }
            Data::Int(Arc::new(integers))
        }
    })
}
