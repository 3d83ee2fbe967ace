//! Text to tokens, and back.

use anyhow::{Result, anyhow, ensure};
use tokenizers::{DecodeOptions, EncodeOptions, Override};
use ulpine::ndarray::Array1;

use crate::source::Source;

/// A model's own tokenizer.
pub struct Tokenizer(tokenizers::Tokenizer);

impl Tokenizer {
    /// Reads `tokenizer.json`.
    pub fn load(source: &Source) -> Result<Self> {
        let path = source.file("tokenizer.json")?;
        let loaded = tokenizers::from_file(&path);
        Ok(Self(loaded.map_err(|error| anyhow!("{path:?} is not a tokenizer: {error}"))?))
    }

    /// The tokens of `text`, with the model's special ones. There must be from 1 to `most`.
    pub fn encode(&self, text: &str, most: usize) -> Result<Array1<u32>> {
        let mut whole = EncodeOptions::default();
        (whole.padding, whole.truncation) = (Override::Off, Override::Off);
        let encodings = self.0.encode(text, &whole).wait().map_err(|error| anyhow!(error))?;
        let ids: Array1<u32> = encodings.iter().flat_map(|one| one.ids()).copied().collect();
        let count = ids.len();
        ensure!(
            (1..=most).contains(&count),
            "the text has {count} tokens, but the model takes from 1 to {most}"
        );
        Ok(ids)
    }

    /// The text of one token.
    pub fn decode(&self, token: usize) -> Result<String> {
        let mut options = DecodeOptions::default();
        options.skip_special_tokens = false;
        self.0.decode(&[token.try_into()?], &options).map_err(|error| anyhow!(error))
    }
}
