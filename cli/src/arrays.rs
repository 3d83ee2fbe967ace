//! Reads arrays from `.npy`, `.npz` and safetensors files, which are told apart by their contents.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use ulpine::{Approx, read_npy_from, read_safetensors};
use zip::ZipArchive;

use crate::failure::{Failure, Result, listed, quoted};

/// An archive may unpack to this many bytes, as a mask or an array of zeros does from very few,
const ANY_ARCHIVE_MAY_HOLD: u64 = 64 << 20;
/// or else to this many times its own size. Measured values compress far less.
const MOST_COMPRESSION: u64 = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Npy,
    Npz,
    Safetensors,
}

impl Kind {
    pub fn of(path: &Path) -> Result<Self> {
        match first_bytes(path, 32).map_err(|cause| Failure::in_file(path, cause))?[..] {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Ok(Self::Npy),
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Ok(Self::Npz),
            [_, _, _, _, 0, 0, 0, 0, b'{', ..] => Ok(Self::Safetensors),
            [] => Err(Failure::in_file(path, "it is empty")),
            ref start if start.starts_with(b"version https://git-lfs") => {
                Err(Failure::in_file(path, "it is a Git LFS pointer: run `git lfs pull`"))
            }
            _ => Err(Failure::in_file(
                path,
                "it is not an .npy, .npz or safetensors file: save the array with `numpy.save`",
            )),
        }
    }
}

/// The file's first bytes, up to `most`.
pub fn first_bytes(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    // Asked first, since opening a pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A file of arrays, of which only the keys have been read. An `.npy` has one, the empty key.
pub struct Archive<'a> {
    path: &'a Path,
    kind: Kind,
    pub keys: Vec<String>,
}

impl<'a> Archive<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let (archive, mut keys) = (Self { path, kind: Kind::of(path)?, keys: vec![] }, vec![]);
        archive.read(&mut |key| {
            keys.push(key.into());
            false
        })?;
        Ok(Self { keys, ..archive })
    }

    /// The arrays whose keys are `wanted`.
    pub fn read(&self, wanted: &mut dyn FnMut(&str) -> bool) -> Result<BTreeMap<String, Approx>> {
        if self.kind == Kind::Safetensors {
            return Ok(read_safetensors(self.path, wanted)?);
        }
        let mut arrays = BTreeMap::new();
        self.each_npy(wanted, &mut |key, source, length| {
            arrays.insert(key.into(), read_npy_from(source, length)?);
            Ok(())
        })?;
        Ok(arrays)
    }

    /// Has `take` read each `.npy` whose key is `wanted`, in a file of NumPy's.
    pub fn each_npy(&self, wanted: &mut dyn FnMut(&str) -> bool, take: Take) -> Result<()> {
        let mut alone = |take: Take| -> Result<(), Box<dyn Error>> {
            let mut file = File::open(self.path)?;
            let length = file.metadata()?.len();
            Ok(if wanted("") { take("", &mut file, length) } else { Ok(()) }?)
        };
        let outcome =
            if self.kind == Kind::Npy { alone(take) } else { read_npz(self.path, wanted, take) };
        outcome.map_err(|cause| Failure::in_file(self.path, cause))
    }

    /// The first of `keys` that it has.
    pub fn find(&self, keys: &[String]) -> Option<&String> {
        keys.iter().find_map(|key| self.keys.iter().find(|own| *own == key))
    }

    /// The array under the first of `keys` that it has, or else its only array.
    pub fn one(&self, keys: &[String]) -> Result<Approx> {
        let key = self.find(keys).or(self.keys.first().filter(|_| self.keys.len() == 1));
        let mut found = self.read(&mut |own| key.is_some_and(|key| key == own))?;
        found.pop_first().map(|(_, array)| array).ok_or_else(|| {
            let (wanted, held) = (quoted(&keys[0]), listed(&self.keys));
            Failure::in_file(self.path, format!("it has no array {wanted}: it holds {held}"))
        })
    }
}

/// Reads the array with this key from so many bytes.
type Take<'a> = &'a mut dyn FnMut(&str, &mut dyn Read, u64) -> ulpine::Result<()>;

fn read_npz(
    path: &Path,
    wanted: &mut dyn FnMut(&str) -> bool,
    take: Take,
) -> Result<(), Box<dyn Error>> {
    let file = File::open(path)?;
    let packed = file.metadata()?.len();
    let mut room = packed.saturating_mul(MOST_COMPRESSION).max(ANY_ARCHIVE_MAY_HOLD);
    let mut zip = ZipArchive::new(BufReader::new(file))
        .map_err(|cause| format!("it is a truncated or damaged .npz: {cause}"))?;
    for index in 0..zip.len() {
        let mut member = zip.by_index(index)?;
        let (name, length) = (member.name()?.to_string(), member.size());
        if name.ends_with("/data.pkl") {
            return Err(
                "`torch.save` wrote it: use `numpy.save` or `safetensors.torch.save_file`".into()
            );
        }
        // Zipping by hand adds folders and the file manager's own files.
        let Some(key) = name.strip_suffix(".npy").filter(|key| !key.starts_with("__MACOSX/"))
        else {
            continue;
        };
        if !wanted(key) {
            continue;
        }
        room = room.checked_sub(length).ok_or_else(|| {
            format!(
                "it unpacks to over {} MiB and over {MOST_COMPRESSION} times its size, as a zip \
                 bomb does: if it is not one, save it with `numpy.savez`",
                ANY_ARCHIVE_MAY_HOLD >> 20
            )
        })?;
        unpack(key, &mut member, length, take)
            .map_err(|why| format!("{}: {why}", quoted(&name)))?;
    }
    Ok(())
}

fn unpack(key: &str, member: &mut dyn Read, length: u64, take: Take) -> Result<(), Box<dyn Error>> {
    take(key, member, length)?;
    // The checksum is compared at the end.
    match member.read(&mut [0])? {
        0 => Ok(()),
        _ => Err("it is longer than the archive says".into()),
    }
}
