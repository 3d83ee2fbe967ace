//! Reads a model's file, and the files beside it that hold its external data.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use prost::bytes::Bytes;

use super::proto::Entry;
use super::{Outcome, quoted};
use crate::support::limits::check_memory;

/// Protocol Buffers cannot write more.
const MAX_FILE_BYTES: u64 = 1 << 31;

/// Tensors may share bytes, but a small file must not fill the memory that way.
const MAX_REREADS: u64 = 4;

const LFS_MARK: &[u8] = b"version https://git-lfs";
const LFS_POINTER: &str = "is a Git LFS pointer, not the file itself: run `git lfs pull`";

/// The bytes of the message in the file at `path`.
pub(super) fn read_message(path: &Path) -> Outcome<Bytes> {
    let len = regular_length(path).map_err(|cause| cause.to_string())?;
    if len > MAX_FILE_BYTES {
        return Err("it is over 2 GiB, which no ONNX file is".into());
    }
    check_memory(len).map_err(|cause| cause.to_string())?;
    let bytes = read_part(path, 0, len).map_err(|cause| cause.to_string())?;
    if bytes.starts_with(LFS_MARK) {
        return Err(format!("it {LFS_POINTER}"));
    }
    Ok(bytes)
}

/// A pipe or a device could block, or never end.
fn regular_length(path: &Path) -> io::Result<u64> {
    let metadata = path.metadata()?;
    metadata.is_file().then_some(metadata.len()).ok_or_else(|| io::Error::other("it is not a file"))
}

fn read_part(path: &Path, offset: u64, len: u64) -> io::Result<Bytes> {
    let (mut file, mut bytes) = (File::open(path)?, vec![0; len as usize]);
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut bytes)?;
    Ok(bytes.into())
}

/// Where a model's external data may be, and how much has been read from each file.
pub(super) struct Folder {
    /// The folder that the model was named in.
    named: PathBuf,
    /// The folder of the model's real file. A download cache links every file of a model into one.
    real: PathBuf,
    read: HashMap<PathBuf, u64>,
}

impl Folder {
    pub fn of(model: &Path) -> Outcome<Self> {
        let folders = || -> io::Result<_> {
            let (mut named, mut real) = (std::path::absolute(model)?, model.canonicalize()?);
            named.pop();
            real.pop();
            Ok(Self { named: named.canonicalize()?, real, read: HashMap::new() })
        };
        folders().map_err(|cause| cause.to_string())
    }

    /// The files that have been read.
    pub fn files(&self) -> Vec<PathBuf> {
        self.read.keys().cloned().collect()
    }

    /// The `len` bytes that `entries` point to.
    pub fn read(&mut self, entries: &[Entry], len: u64) -> Outcome<Bytes> {
        let entry = |key| entries.iter().rfind(|entry| entry.key == key).map(|entry| &*entry.value);
        let location = entry("location").ok_or("its external data has no location")?;
        let problem = |what: &str| format!("its external data {} {what}", quoted(location));
        let unreadable = |cause: io::Error| problem(&format!("cannot be read: {cause}"));
        let number = |key, default: u64| {
            let parsed = entry(key).map_or(Ok(default), str::parse);
            parsed.map_err(|_| problem(&format!("has an {key} that is not a number of bytes")))
        };

        let path = self.resolve(Path::new(location)).map_err(unreadable)?;
        let path = path.ok_or_else(|| problem("is outside the model's folder"))?;
        let (size, offset) = (regular_length(&path).map_err(unreadable)?, number("offset", 0)?);
        let is_pointer = |start: Bytes| start == LFS_MARK;
        if !self.read.contains_key(&path)
            && read_part(&path, 0, LFS_MARK.len() as u64).is_ok_and(is_pointer)
        {
            return Err(problem(LFS_POINTER));
        }
        if number("length", len)? != len {
            return Err(problem(&format!("does not have the {len} bytes that its shape needs")));
        }
        if offset.checked_add(len).is_none_or(|end| end > size) {
            return Err(problem(&format!("is truncated: it has no {len} bytes at {offset}")));
        }
        let read = self.read.entry(path.clone()).or_default();
        *read += len;
        if *read > size.saturating_mul(MAX_REREADS) {
            return Err(problem(&format!("is read more than {MAX_REREADS} times over")));
        }
        read_part(&path, offset, len).map_err(unreadable)
    }

    /// The real path of `location`, unless it leaves the model's folder.
    fn resolve(&self, location: &Path) -> io::Result<Option<PathBuf>> {
        let goes_down = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !location.components().all(goes_down) {
            return Ok(None);
        }
        let path = self.named.join(location).canonicalize()?;
        Ok((path.starts_with(&self.named) || path.parent() == Some(&self.real)).then_some(path))
    }
}
