//! Turns a file's bytes into elements, without changing any value.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use crate::numbers::data::{Buffer, Data, Element, Shared};
use crate::numbers::float::BinaryFormat;
use crate::support::error::Failure;

/// Elements are read this many at a time, so that a tensor's bytes are never all in memory.
const CHUNK: usize = 1 << 14;

/// How one element is stored.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) enum Encoding {
    F16,
    BF16,
    F32,
    F64,
    Signed { bytes: usize },
    Unsigned { bytes: usize },
    Bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ByteOrder {
    Little,
    Big,
}

impl Encoding {
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool => 1,
            Self::F16 | Self::BF16 => 2,
            Self::F32 => 4,
            Self::F64 => 8,
            Self::Signed { bytes } | Self::Unsigned { bytes } => bytes,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Signed { .. } | Self::Unsigned { .. })
    }

    /// Reads `count` elements, which the caller has checked that the file is long enough for.
    pub fn read(self, from: impl Read, count: usize, order: ByteOrder) -> Result<Data, Failure> {
        let words = Words { from, count, bytes: self.bytes(), order };
        Ok(match self {
            Self::F16 => Data::F32(words.map(|x| BinaryFormat::F16.decode(x as u32))?),
            Self::BF16 => Data::F32(words.map(|x| f32::from_bits((x as u32) << 16))?),
            Self::F32 => Data::F32(words.map(|x| f32::from_bits(x as u32))?),
            Self::F64 => Data::F64(words.map(f64::from_bits)?),
            Self::Bool => Data::Int(words.map(|x| i64::from(x != 0))?),
            Self::Signed { bytes } => {
                let spare = 64 - 8 * bytes;
                Data::Int(words.map(|x| (x << spare).cast_signed() >> spare)?)
            }
            Self::Unsigned { .. } => {
                let values = words.map(u64::cast_signed)?;
                if let Some(wrapped) = values.iter().find(|&&x| x < 0) {
                    let found = wrapped.cast_unsigned();
                    return Err(format!("{found} does not fit a signed 64-bit integer").into());
                }
                Data::Int(values)
            }
        })
    }
}

/// Unsigned integers of up to 8 bytes, yet to be read.
struct Words<R> {
    from: R,
    count: usize,
    bytes: usize,
    order: ByteOrder,
}

impl<R: Read> Words<R> {
    fn map<T: Element>(mut self, decode: impl Fn(u64) -> T) -> std::io::Result<Shared<T>> {
        let mut elements = Buffer::scratch(self.count);
        let mut raw = vec![0; CHUNK.min(self.count) * self.bytes];
        let append = |word: u64, &byte: &u8| word << 8 | u64::from(byte);
        for chunk in elements.chunks_mut(CHUNK) {
            let raw = &mut raw[..chunk.len() * self.bytes];
            self.from.read_exact(raw)?;
            for (element, bytes) in chunk.iter_mut().zip(raw.chunks_exact(self.bytes)) {
                *element = decode(match self.order {
                    ByteOrder::Little => bytes.iter().rev().fold(0, append),
                    ByteOrder::Big => bytes.iter().fold(0, append),
                });
            }
        }
        Ok(Arc::new(elements))
    }
}

/// The file and its length, against which every size that it claims is checked.
pub(crate) fn open(path: &Path) -> Result<(File, u64), Failure> {
    // Asked first, since opening a pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err("this is not a regular file".into());
    }
    let file = File::open(path)?;
    let length = file.metadata()?.len();
    Ok((file, length))
}

/// The number of elements of `dims`, unless no array could have that shape.
pub(crate) fn element_count(dims: &[usize]) -> Option<usize> {
    // An axis of length 0 does not excuse the others.
    let extent =
        dims.iter().try_fold(1_usize, |count, &length| count.checked_mul(length.max(1)))?;
    (extent <= isize::MAX as usize / 64).then(|| dims.iter().product())
}
