//! A file that has a hidden name until it is complete.

use std::fs::{self, DirEntry, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tempfile::NamedTempFile;

const PREFIX: &str = ".ulpine-";
const SUFFIX: &str = ".draft";

/// It is removed when dropped. It is locked until then, so one that is not locked was abandoned.
pub(crate) struct Draft(NamedTempFile);

/// Writes `parts` to a draft in `folder`, after removing those that killed writers left there.
pub(crate) fn stage<'a>(
    folder: &Path,
    parts: impl IntoIterator<Item = &'a [u8]>,
) -> io::Result<Draft> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    for entry in fs::read_dir(folder).into_iter().flatten().flatten().filter(is_draft) {
        // Another user's draft may not be ours to remove, and does not hinder this one.
        let _ = remove_if_abandoned(&entry.path());
    }
    let draft = Draft::new(folder)?;
    let mut out = BufWriter::new(draft.0.as_file());
    parts.into_iter().try_for_each(|part| out.write_all(part))?;
    out.into_inner()?.sync_all()?;
    Ok(draft)
}

impl Draft {
    fn new(folder: &Path) -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).suffix(SUFFIX);
        loop {
            // `create_new` gives the user's usual permissions, which a temporary file lacks.
            let file = builder.make_in(folder, |path| File::create_new(path))?;
            // Where a file system has no locks, no draft is ever taken for abandoned.
            let _ = file.as_file().lock();
            // Before the lock, another writer may have taken it for that.
            if file.path().try_exists()? {
                return Ok(Self(file));
            }
        }
    }

    /// Renames it to `path`, in the same folder.
    pub fn persist(self, path: impl AsRef<Path>) -> io::Result<()> {
        self.0.persist(path).map(drop).map_err(|failure| failure.error)
    }
}

fn is_draft(entry: &DirEntry) -> bool {
    entry.file_name().to_str().is_some_and(|own| own.starts_with(PREFIX) && own.ends_with(SUFFIX))
        && entry.file_type().is_ok_and(|kind| kind.is_file())
}

fn remove_if_abandoned(path: &Path) -> io::Result<()> {
    let file = File::open(path)?;
    file.try_lock_shared()?;
    fs::remove_file(path)
}
