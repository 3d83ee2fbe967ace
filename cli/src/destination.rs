//! What `--out` writes, and the checks of that before any work is done.

use std::path::{Path, PathBuf};

use clap::Args;

use crate::failure::{Failure, Result};
use crate::progress;

const PAGE: &str = "report.html";

#[derive(Args)]
pub struct Folder {
    /// Write report.json, tensors.safetensors and report.html into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Leave out report.html
    #[arg(long, requires = "out")]
    no_html: bool,
}

impl Folder {
    /// Refuses a run folder that cannot be written, or whose files are among the `inputs`.
    pub fn check(&self, inputs: &[PathBuf]) -> Result<()> {
        let Some(folder) = &self.out else { return Ok(()) };
        let files = ["report.json", "tensors.safetensors", PAGE];
        files.iter().try_for_each(|file| check_file(&folder.join(file), inputs))
    }

    /// Writes the folder with `save`, if there is to be one. Gives the page that is left to write.
    pub fn save(
        &self,
        save: impl FnOnce(&Path) -> ulpine::Result<()>,
        save_page: impl FnOnce(&Path) -> ulpine::Result<()> + 'static,
    ) -> Result<Option<Page>> {
        let Some(folder) = &self.out else { return Ok(None) };
        progress::during("Writing the run folder", || save(folder))?;
        let path = folder.join(PAGE);
        Ok((!self.no_html).then(|| Page(Box::new(move || save_page(&path)))))
    }
}

/// The HTML report, yet to be made.
pub struct Page(Box<dyn FnOnce() -> ulpine::Result<()>>);

impl Page {
    pub fn write(self) -> Result<()> {
        Ok(progress::during("Writing report.html", self.0)?)
    }
}

/// Refuses a file that cannot be written, or must not be.
pub fn check_file(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    check_replaceable(path, inputs)?;
    Ok(ulpine::check_writable(path)?)
}

/// Refuses to replace one of the `inputs`, or anything that is not a regular file.
fn check_replaceable(path: &Path, inputs: &[PathBuf]) -> Result<()> {
    let nearest = path.ancestors().skip(1).find(|folder| folder.exists());
    if let Some(file) = nearest.filter(|folder| !folder.is_dir()) {
        return Err(Failure::in_file(file, "`--out` needs a folder here, but this is a file"));
    }
    let Ok(real) = resolved(path).canonicalize() else { return Ok(()) };
    if !real.is_file() {
        return Err(Failure::in_file(
            path,
            "`--out` would replace it, but it is not a regular file",
        ));
    }
    if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == real)) {
        return Err(Failure::in_file(
            path,
            "this command reads it, so `--out` must not replace it",
        ));
    }
    Ok(())
}

/// What `path` will lead to once its folders are made, as `new/../model.onnx` does to the model.
fn resolved(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut so_far, part| {
        let is_new = so_far.file_name().is_some() && !so_far.exists();
        if is_new && part.as_os_str() == ".." {
            so_far.pop();
        } else {
            so_far.push(part);
        }
        so_far
    })
}
