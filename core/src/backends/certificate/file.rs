//! Reads and writes certificates as JSON.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use serde::Deserialize;

use super::document::{Certificate, Document};
use super::source::{Floats, Source};
use super::{FORMAT, RULE_SET};
use crate::backends::profile::Profile;
use crate::support::disk::stage;
use crate::support::error::{Error, Failure, Result, in_file};
use crate::support::text::excerpt;

const OLDEST_RULE_SET: u64 = 3;
const MOST_BYTES: usize = 64 << 20;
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
    /// The most elements that the inputs, and the other tensors with a range, may have together.
    /// A checker traces the model at their shapes.
    pub const MOST_ELEMENTS: usize = 1 << 24;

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
        in_file(path.as_ref(), self.write(path.as_ref()))
    }

    /// Reads a file. See [`from_json`](Self::from_json).
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        in_file(path.as_ref(), Self::read(path.as_ref()))
    }

    fn write(&self, path: &Path) -> Result<(), Failure> {
        let json = self.to_json();
        check_size(json.len())?;
        stage(path.parent().unwrap_or(path), [json.as_bytes()])?.persist(path)?;
        Ok(())
    }

    fn read(path: &Path) -> Result<Self, Failure> {
        let mut json = Vec::new();
        File::open(path)?.take(MOST_BYTES as u64 + 1).read_to_end(&mut json)?;
        Ok(Self::from_json(json)?)
    }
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
    if let Some(found) = rule_set.filter(|&found| found < OLDEST_RULE_SET) {
        return Err(Error::Invalid(format!(
            "the certificate has rule set {found}, which no release of Ulpine wrote (the first is \
             {OLDEST_RULE_SET}): certify the model again"
        )));
    }
    let document: Document = serde_json::from_str(text).map_err(malformed)?;
    check_question(&document.profile, &document.sources).map_err(malformed)?;
    Ok(document)
}

fn malformed(cause: impl ToString) -> Error {
    Error::Invalid(format!("the certificate is malformed: {}", excerpt(cause, 400)))
}

/// Checks the limits of the format, and what is relied on before any claim is computed.
pub(super) fn check_question(profile: &Profile, sources: &[Source]) -> Result<()> {
    let refuse = |problem: String| Err(Error::Invalid(problem));
    if profile.name.chars().count() > LONGEST_PROFILE_NAME {
        return refuse(format!("a profile's name has at most {LONGEST_PROFILE_NAME} characters"));
    }
    profile.validate()?;
    let most = Certificate::MOST_ELEMENTS;
    if sources.iter().map(Source::len).fold(0, usize::saturating_add) > most {
        return refuse(format!("the sources are over the limit of {most} elements"));
    }
    if let Some(Source { key, .. }) = sources.iter().find(|x| x.shape.len() > MOST_AXES) {
        return refuse(format!("{key:?} is over the limit of {MOST_AXES} axes"));
    }
    if let Some([_, second]) = sources.array_windows().find(|[a, b]| a.key >= b.key) {
        return refuse(format!("the source {:?} is repeated or out of order", second.key));
    }
    sources.iter().try_for_each(|source| source.validate(Floats::of(profile)))
}
