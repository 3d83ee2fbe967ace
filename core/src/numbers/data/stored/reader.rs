//! Checks a safetensors file's header, then reads its tensors one at a time.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Display;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde_json::{Map, Value};

use super::encoding::{ByteOrder, Encoding, element_count, open};
use super::{format, shards};
use crate::numbers::data::Approx;
use crate::support::error::Failure;
use crate::support::text::excerpt;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

#[derive(Default)]
pub(crate) struct Reader {
    /// Each file, and where its data starts. There are several if the checkpoint is sharded.
    files: Vec<(File, u64)>,
    /// The file of each tensor, if there are several.
    homes: HashMap<String, usize>,
    pub metadata: HashMap<String, String>,
    pub tensors: BTreeMap<String, TensorInfo>,
    /// The declared errors of the tensors that have any, by the tensor's key.
    declared: BTreeMap<String, TensorInfo>,
}

impl Reader {
    /// A file that ends in `.json` is the index of a sharded checkpoint.
    pub fn open(path: &Path) -> Result<Self, Failure> {
        if path.extension().is_none_or(|own| own != "json") {
            return Self::open_one(path);
        }
        let (index, mut all) = (shards::index(path)?, Self::default());
        for (name, keys) in index {
            let in_shard = |cause: &dyn Display| format!("its shard {name:?}: {cause}");
            let shard =
                Self::open_one(&path.with_file_name(&name)).map_err(|cause| in_shard(&cause))?;
            let own: BTreeSet<String> = shard.tensors.keys().cloned().collect();
            if let Some(key) = own.symmetric_difference(&keys).next() {
                return Err(in_shard(&format!("it and the index disagree about {key:?}")).into());
            }
            all.homes.extend(own.into_iter().map(|key| (key, all.files.len())));
            all.files.extend(shard.files);
            all.metadata.extend(shard.metadata);
            all.tensors.extend(shard.tensors);
            all.declared.extend(shard.declared);
        }
        Ok(all)
    }

    fn open_one(path: &Path) -> Result<Self, Failure> {
        let (mut file, length) = open(path)?;
        let mut header = read_header(&mut file, length)?;
        let data_start = file.stream_position()?;
        let metadata = header.remove("__metadata__").unwrap_or_default();
        let metadata: Option<_> = serde_json::from_value(metadata)
            .map_err(|error| format!("its metadata is invalid: {}", excerpt(error, 400)))?;
        let describe = |(key, info)| match serde_json::from_value(info) {
            Ok(info) => Ok((key, info)),
            Err(error) => Err(format!("tensor {key:?} is invalid: {}", excerpt(error, 400))),
        };
        let tensors = header.into_iter().map(describe).collect::<Result<_, _>>()?;
        check_extents(&tensors, length - data_start)?;
        let (files, metadata) = (vec![(file, data_start)], metadata.unwrap_or_default());
        let mut reader = Self { files, metadata, tensors, ..Self::default() };
        if reader.is_ours() {
            reader.check_version()?;
            reader.set_aside_declared_errors();
        }
        Ok(reader)
    }

    /// Whether Ulpine wrote it.
    pub fn is_ours(&self) -> bool {
        self.metadata.contains_key(format::VERSION.0)
    }

    fn check_version(&self) -> Result<(), Failure> {
        let found = &self.metadata[format::VERSION.0];
        let known @ [first, last] = [format::VERSION.1, format::VERSION_WITH_RECIPES];
        if !known.contains(&found.as_str()) {
            let problem = format!("this version of Ulpine reads only formats {first} and {last}");
            return Err(format!("it has checkpoint format {found:?}, but {problem}").into());
        }
        Ok(())
    }

    fn set_aside_declared_errors(&mut self) {
        for key in self.tensors.keys().cloned().collect::<Vec<_>>() {
            if let Some(errors) = self.tensors.remove(&format!("{key}{}", format::DECLARED_SUFFIX))
            {
                self.declared.insert(key, errors);
            }
        }
    }

    /// The tensor `key`, with its declared errors.
    pub fn read(&self, key: &str) -> Result<Approx, Failure> {
        let mut tensor = self.values(key, &self.tensors[key])?;
        if let Some(errors) = self.declared.get(key) {
            tensor.declare_errors(&self.values(key, errors)?.to_floats()?.values::<f64>())?;
        }
        Ok(tensor)
    }

    fn values(&self, key: &str, info: &TensorInfo) -> Result<Approx, Failure> {
        let dtype = info.dtype;
        let encoding = encoding_of(dtype).ok_or_else(|| format!("{dtype:?} cannot be read"))?;
        let (file, data_start) = &self.files[self.homes.get(key).copied().unwrap_or(0)];
        (&*file).seek(SeekFrom::Start(data_start + info.data_offsets.0 as u64))?;
        let data = encoding.read(file, info.shape.iter().product(), ByteOrder::Little)?;
        Ok(Approx::exact(info.shape.clone(), data))
    }
}

/// The encoding of the numeric types that can be loaded.
pub(crate) fn encoding_of(dtype: Dtype) -> Option<Encoding> {
    let bytes = dtype.bitsize() / 8;
    Some(match dtype {
        Dtype::F16 => Encoding::F16,
        Dtype::BF16 => Encoding::BF16,
        Dtype::F32 => Encoding::F32,
        Dtype::F64 => Encoding::F64,
        Dtype::I8 | Dtype::I16 | Dtype::I32 | Dtype::I64 => Encoding::Signed { bytes },
        Dtype::U8 | Dtype::U16 | Dtype::U32 | Dtype::U64 => Encoding::Unsigned { bytes },
        _ => return None,
    })
}

fn read_header(file: &mut File, length: u64) -> Result<Map<String, Value>, Failure> {
    let mut start = [0; 8];
    file.read_exact(&mut start).map_err(|_| "it is too short to be a safetensors file")?;
    let claimed = u64::from_le_bytes(start);
    if claimed > MAX_HEADER_BYTES.min(length.saturating_sub(8)) {
        return Err(match &start {
            [b'P', b'K', ..] => "this is a zip archive, as `torch.save` writes: \
                                 save it with `safetensors.torch.save_file`"
                .into(),
            b"version " => "this is a Git LFS pointer: fetch the file that it stands for".into(),
            _ => format!(
                "it is truncated or not a safetensors file: \
                 it has {length} bytes, and claims a header of {claimed}"
            )
            .into(),
        });
    }
    let mut header = vec![0; claimed as usize];
    file.read_exact(&mut header)?;
    Ok(serde_json::from_slice(&header)
        .map_err(|error| format!("its header is invalid: {}", excerpt(error, 400)))?)
}

/// Checks that the tensors have the sizes that their shapes say, and tile the data exactly. The
/// library's check needs the whole file in memory, and does not name the tensor.
fn check_extents(tensors: &BTreeMap<String, TensorInfo>, available: u64) -> Result<(), Failure> {
    let mut in_order: Vec<_> = tensors.iter().collect();
    in_order.sort_by_key(|(_, info)| info.data_offsets);
    let mut reached = 0;
    for (key, &TensorInfo { dtype, ref shape, data_offsets: (start, end) }) in in_order {
        let needed = element_count(shape).map(|count| (count * dtype.bitsize()).div_ceil(8));
        let problem = if needed.is_none() || needed != end.checked_sub(start) {
            format!("is {dtype:?} of shape {shape:?}, which does not fit its bytes {start}..{end}")
        } else if end as u64 > available {
            format!("ends at byte {end} of the data, but the file is cut off after {available}")
        } else if start != reached {
            format!("starts at byte {start} of the data, but the one before ends at {reached}")
        } else {
            reached = end;
            continue;
        };
        return Err(format!("tensor {key:?} {problem}").into());
    }
    match available - reached as u64 {
        0 => Ok(()),
        extra => Err(format!("it has {extra} bytes after its last tensor").into()),
    }
}
