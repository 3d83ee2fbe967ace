//! Finds out, before long work, whether its result can be written.

use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use super::stage;
use crate::support::error::{Failure, Result, in_file};

/// Fails if no file can be written at `path`, even once the folders that it lacks are made.
///
/// Call it before long work. It tries a write, since permissions say nothing of a full or read-only
/// disk, and leaves nothing behind.
pub fn check_writable(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    in_file(path, rehearse(path).map_err(|cause| format!("it cannot be written: {cause}").into()))
}

fn rehearse(path: &Path) -> Result<(), Failure> {
    // `file_name` overlooks a final `/` or `/.`.
    let text = path.as_os_str().as_encoded_bytes();
    let name = path.file_name().filter(|name| text.ends_with(name.as_encoded_bytes()));
    let (Some(folder), Some(name), false) = (path.parent(), name, path.is_dir()) else {
        return Err("it names a folder, not a file".into());
    };
    let (existing, missing) = split(folder)?;
    // Looking for a name that the file system cannot have gives another error than "not found".
    let names = missing.iter().chain([name]).map(|own| existing.join(own));
    for path in names.chain([path.into()]) {
        match path.symlink_metadata() {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    // The whole cause would name the draft, which the user has never seen.
    stage(&existing, [&[0][..]]).map(drop).map_err(|cause| {
        format!("no file can be made in the folder {existing:?} ({})", cause.kind()).into()
    })
}

/// The part of `folder` that exists, and the names that are yet to be made under it.
fn split(folder: &Path) -> Result<(PathBuf, PathBuf), Failure> {
    let (mut existing, mut missing) = (PathBuf::from("."), PathBuf::new());
    for part in folder.components() {
        match part {
            Component::ParentDir if missing.pop() => {}
            Component::Normal(_) if missing.file_name().is_some() => missing.push(part),
            Component::Normal(_) => match existing.join(part).symlink_metadata() {
                Ok(_) => existing.push(part),
                Err(error) if error.kind() == ErrorKind::NotFound => missing.push(part),
                Err(error) => return Err(error.into()),
            },
            _ => existing.push(part),
        }
    }
    Ok((existing, missing))
}
