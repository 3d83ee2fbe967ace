//! Reads and writes certificates as JSON.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use super::document::{Certificate, Document};
use super::source::{Floats, Source};
use super::words::shortened;
use super::{FORMAT, RULE_SET};
use crate::data::stage;
use crate::error::{Error, Result};
use crate::text::printable;

const MOST_BYTES: usize = 64 << 20;
/// Of all sources together. A checker traces the model at these shapes.
const MOST_ELEMENTS: usize = 1 << 24;
const MOST_AXES: usize = 32;
const LONGEST_PROFILE_NAME: usize = 80;

/// What every format begins with.
#[derive(Deserialize)]
#[serde(expecting = "a JSON object")]
struct Versions {
    format: u64,
    rule_set: Option<u64>,
}

impl Certificate {
    /// The text of the file. The same model, box and profile give the same bytes on any machine.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(&self.0).expect("a certificate's keys are strings") + "\n"
    }

    /// Reads a certificate of at most 64 MiB. This checks its form, and none of its claims.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        parse(json.as_ref()).map(Self)
    }

    /// Writes the file. An earlier one is replaced only when the new one is complete.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        at_path(path.as_ref(), &|path| {
            let json = self.to_json();
            check_size(json.len())?;
            let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
            stage(folder.unwrap_or(Path::new(".")), [json.as_bytes()])?.persist(path)?;
            Ok(())
        })
    }

    /// Reads a file. See [`from_json`](Self::from_json).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        at_path(path.as_ref(), &|path| {
            let mut json = Vec::new();
            File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut json)?;
            Ok(Self::from_json(json)?)
        })
    }
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

fn at_path<T>(path: &Path, body: &dyn Fn(&Path) -> Result<T, Failure>) -> Result<T> {
    body(path).map_err(|source| Error::File { path: path.into(), source })
}

fn check_size(bytes: usize) -> Result<()> {
    let limit = MOST_BYTES >> 20;
    let problem = format!("the certificate is over the limit of {limit} MiB");
    if bytes > MOST_BYTES { Err(Error::Invalid(problem)) } else { Ok(()) }
}

fn parse(json: &[u8]) -> Result<Document> {
    check_size(json.len())?;
    let text = str::from_utf8(json).map_err(|_| malformed("it is not UTF-8 text"))?;
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let Versions { format, rule_set } = serde_json::from_str(text).map_err(malformed)?;
    for (what, found, known) in [("format", Some(format), FORMAT), ("rule set", rule_set, RULE_SET)]
    {
        if let Some(found) = found.filter(|&found| found > known.into()) {
            return Err(Error::Invalid(format!(
                "the certificate has {what} {found}, which is newer than this Ulpine's {known}: \
                 check it with a newer Ulpine"
            )));
        }
    }
    if format != u64::from(FORMAT) {
        return Err(malformed(format!("there is no format {format}")));
    }
    if rule_set == Some(0) {
        return Err(malformed("there is no rule set 0"));
    }
    let document: Document = serde_json::from_str(text).map_err(malformed)?;
    document.validate().map_err(malformed)?;
    Ok(document)
}

fn malformed(cause: impl ToString) -> Error {
    let cause = printable(&shortened(&cause.to_string(), 400));
    Error::Invalid(format!("the certificate is malformed: {cause}"))
}

impl Document {
    /// Checks the limits of the format, and what is relied on before the claims are recomputed.
    pub(super) fn validate(&self) -> Result<()> {
        let refuse = |problem: String| Err(Error::Invalid(problem));
        if self.profile.name.chars().count() > LONGEST_PROFILE_NAME {
            return refuse(format!(
                "a profile's name has at most {LONGEST_PROFILE_NAME} characters"
            ));
        }
        self.profile.validate()?;
        if self.sources.iter().map(Source::len).fold(0, usize::saturating_add) > MOST_ELEMENTS {
            return refuse(format!("the sources are over the limit of {MOST_ELEMENTS} elements"));
        }
        if let Some(Source { key, .. }) = self.sources.iter().find(|x| x.shape.len() > MOST_AXES) {
            return refuse(format!("{key:?} is over the limit of {MOST_AXES} axes"));
        }
        if let Some([_, late]) = self.sources.array_windows().find(|[a, b]| a.key >= b.key) {
            return refuse(format!("the source {:?} is repeated or out of order", late.key));
        }
        self.sources.iter().try_for_each(|source| source.validate(Floats::of(&self.profile)))
    }
}
