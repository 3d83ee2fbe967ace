//! Puts a run's files into a folder, which never has files of two runs.

use std::collections::HashMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::numbers::data::TensorFile;
use crate::support::disk::{FolderLock, stage};
use crate::support::error::Failure;

const SUMMARY: &str = "report.json";
const TENSORS: &str = "tensors.safetensors";
const PAGE: &str = "report.html";

/// The hash of each summary and page that a report or its clones have written, by its real path.
/// That tells this run's files from another's.
#[derive(Clone, Default)]
pub(crate) struct Filing(Arc<Mutex<HashMap<PathBuf, u64>>>);

impl Filing {
    /// Replaces the run in `folder`.
    ///
    /// The old files go before the first new one comes, so a kill at any point leaves files of one
    /// run. The summary goes first and comes last, so a folder that has it is complete.
    pub fn save_run(
        &self,
        folder: &Path,
        tensors: TensorFile,
        summary: &str,
    ) -> Result<(), Failure> {
        let folder = &real_folder(folder)?;
        let [summary_path, tensors_path, page] = [SUMMARY, TENSORS, PAGE].map(|x| folder.join(x));
        if let Some(path) = [&summary_path, &tensors_path].into_iter().find(|own| own.is_dir()) {
            return Err(format!("{path:?} is a folder").into());
        }
        let drafts = (tensors.stage(folder)?, stage(folder, [summary.as_bytes()])?);

        let _lock = FolderLock::take(folder)?;
        // Freeing a file is slow. Held open, these are freed only once the folder is complete.
        let _old = [&summary_path, &tensors_path, &page]
            .map(|path| (cfg!(unix) && path.is_file()).then(|| File::open(path)));
        if is_our_page(&page) && !self.is_own(&page) {
            remove(&page)?;
        }
        remove(&summary_path)?;
        drafts.0.persist(tensors_path)?;
        drafts.1.persist(&summary_path)?;
        self.written().insert(summary_path, hash(summary.as_bytes()));
        Ok(())
    }

    /// Writes a page, unless it would be that of a folder in which another run has replaced this one.
    pub fn save_page(&self, path: &Path, page: &str) -> Result<(), Failure> {
        let folder = &real_folder(path.parent().unwrap_or(path))?;
        let draft = stage(folder, [page.as_bytes()])?;
        if !path.ends_with(PAGE) {
            return Ok(draft.persist(path)?);
        }
        let _lock = FolderLock::take(folder)?;
        let summary = folder.join(SUMMARY);
        let was_saved = self.written().contains_key(&summary);
        if was_saved && folder.join(TENSORS).exists() && !self.is_own(&summary) {
            return Err("another run has replaced this one in the folder, so this page was not \
                        written: give each run a folder of its own"
                .into());
        }
        draft.persist(path)?;
        self.written().insert(folder.join(PAGE), hash(page.as_bytes()));
        Ok(())
    }

    fn is_own(&self, path: &Path) -> bool {
        let written = self.written().get(path).copied();
        written.is_some_and(|own| fs::read(path).is_ok_and(|bytes| hash(&bytes) == own))
    }

    fn written(&self) -> MutexGuard<'_, HashMap<PathBuf, u64>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Makes `folder` if need be, and gives the one name that it has however it is spelled.
fn real_folder(folder: &Path) -> io::Result<PathBuf> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    fs::create_dir_all(folder)?;
    folder.canonicalize().or_else(|_| std::path::absolute(folder))
}

/// Whether Ulpine wrote it. Other tools call their pages `report.html` too.
fn is_our_page(path: &Path) -> bool {
    let mut head = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(1024).read_to_end(&mut head)).is_ok()
        && String::from_utf8_lossy(&head).contains("<title>Ulpine: ")
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}

fn hash(bytes: &[u8]) -> u64 {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    hasher.finish()
}
