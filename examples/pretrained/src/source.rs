//! Where a model's files come from.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

/// A model on Hugging Face, or a folder with copies of its files.
pub struct Source<'a> {
    /// The model, as `owner/name`.
    pub name: &'a str,
    /// If given, nothing is downloaded.
    pub folder: Option<&'a Path>,
}

impl Source<'_> {
    /// The checkpoint's path.
    pub fn weights(&self) -> Result<PathBuf> {
        self.file("model.safetensors")
    }

    /// The path of one of the model's files, which is downloaded if need be.
    pub fn file(&self, file: &str) -> Result<PathBuf> {
        let url = format!("https://huggingface.co/{}/resolve/main/{file}", self.name);
        let Some(folder) = self.folder else {
            return cached_or_downloaded(self.name, file).map_err(|error| {
                anyhow!(
                    "could not download {file} of {}: {error}\n\
                     Or save {url} in a folder, and pass that as `--model DIR`.",
                    self.name
                )
            });
        };
        let path = folder.join(file);
        ensure!(path.is_file(), "{folder:?} has no {file}: save {url} there");
        Ok(path)
    }
}

#[cfg(feature = "download")]
fn cached_or_downloaded(model: &str, file: &str) -> Result<PathBuf> {
    let (owner, name) = hf_hub::split_id(model);
    let repository = hf_hub::HFClientSync::new()?.model(owner, name);
    let request = || repository.download_file().filename(file);
    if let Ok(cached) = request().local_files_only(true).send() {
        return Ok(cached);
    }
    eprintln!("downloading {file} of {model}");
    let advice = "Check the connection and try again, or set HF_ENDPOINT to a mirror.";
    request().send().map_err(|error| anyhow!("{error}\n{advice}"))
}

#[cfg(not(feature = "download"))]
fn cached_or_downloaded(_: &str, _: &str) -> Result<PathBuf> {
    Err(anyhow!("this build lacks the feature `download`\nBuild with the default features."))
}
