//! Lets the writers of one folder take turns.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

const NAME: &str = ".ulpine.lock";

/// While it lives, no other thread or process holds one for the same folder.
pub(crate) struct FolderLock {
    path: PathBuf,
    _file: File,
}

impl FolderLock {
    /// Waits for its turn.
    pub fn take(folder: &Path) -> io::Result<Self> {
        let path = folder.join(NAME);
        loop {
            let Some(file) = open(&path)? else { continue };
            match file.lock() {
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(()) if is_removed(&file, &path)? => {}
                // A file system without locks must still take a single writer's files.
                _ => return Ok(Self { path, _file: file }),
            }
        }
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Elsewhere the empty file stays, since a waiting writer could not tell that it had gone.
        if cfg!(unix) {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

/// `None` if its holder has just removed it.
fn open(path: &Path) -> io::Result<Option<File>> {
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
        made => return made.map(Some),
    }
    if path.symlink_metadata().is_ok_and(|own| !own.is_file()) {
        return Err(io::Error::other(format!("its {NAME} is not a regular file")));
    }
    // NFS locks only what is open for writing, but another user's file may be read-only.
    match File::options().write(true).open(path).or_else(|_| File::open(path)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// Whether `path` no longer leads to `file`, whose lock then keeps no one out.
#[cfg(unix)]
fn is_removed(file: &File, path: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
        named => Ok(named?.ino() != file.metadata()?.ino()),
    }
}

#[cfg(not(unix))]
fn is_removed(_: &File, _: &Path) -> io::Result<bool> {
    Ok(false)
}
