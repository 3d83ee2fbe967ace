//! Checks where `--out` would write, before any work is done.

use std::path::{Path, PathBuf};

use crate::failure::{Failure, Result};

pub const PAGE: &str = "report.html";

/// Refuses a run folder that cannot be one, or whose files are among the `inputs`.
pub fn check_folder(folder: &Path, inputs: &[PathBuf]) -> Result<()> {
    let files = ["report.json", "tensors.safetensors", PAGE];
    files.iter().try_for_each(|file| check_file(&folder.join(file), inputs))
}

/// Refuses to replace one of the `inputs`, or anything that is not a regular file.
pub fn check_file(path: &Path, inputs: &[PathBuf]) -> Result<()> {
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
