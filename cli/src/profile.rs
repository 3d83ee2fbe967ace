//! The value of `--profile`.

use std::path::{Path, PathBuf};

use clap::Args;
use ulpine::profile::Profile;

use crate::arrays::first_bytes;
use crate::failure::{Failure, Result};

const MOST_BYTES: u64 = 1 << 20;

#[derive(Args)]
pub struct ProfileChoice {
    /// The backend: any-order, ulpine, cuda, tf32, tf32-nearest, bf16, f16, bf16-f32-sums,
    /// f16-f32-sums, f64, or a JSON file
    /// [default: from the type of the results, and any-order for f32]
    #[arg(long, value_name = "P")]
    profile: Option<PathBuf>,
}

impl ProfileChoice {
    /// The profile, if one was chosen. A file that is read is added to `files`.
    pub fn load(&self, files: &mut Vec<PathBuf>) -> Result<Option<Profile>> {
        self.profile.as_ref().map(|own| load(own, files)).transpose()
    }
}

/// The shipped profile called `choice`, or else the one in that file.
pub fn load(choice: &Path, files: &mut Vec<PathBuf>) -> Result<Profile> {
    match Profile::named(&choice.to_string_lossy()) {
        Ok(profile) => return Ok(profile),
        Err(error) if !choice.exists() => {
            return Err(Failure::bad_input(format!("{error}, or a JSON file that exists")));
        }
        Err(_) => files.push(choice.into()),
    }
    read(choice).map_err(|cause| Failure::in_file(choice, cause))
}

fn read(path: &Path) -> Result<Profile, Box<dyn std::error::Error>> {
    let bytes = first_bytes(path, MOST_BYTES + 1)?;
    if bytes.len() as u64 > MOST_BYTES {
        return Err("it is over 1 MiB, which no profile is".into());
    }
    let text = str::from_utf8(&bytes).map_err(|_| "it is not UTF-8 text")?;
    let profile: Profile = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|cause| format!("it is not a profile: {cause}"))?;
    profile.validate()?;
    Ok(profile)
}
