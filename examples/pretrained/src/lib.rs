//! Three pretrained networks, and what their commands share.

pub mod command;
pub mod distilgpt2;
pub mod minilm;
pub mod picture;
pub mod resnet18;
pub mod source;
pub mod text;

use ulpine::prelude::*;

/// A table for a checkpoint to fill. Drawing one at random would take longer than loading it.
fn blank_embedding<const TOKENS: usize, const D: usize>() -> Embedding<TOKENS, D> {
    Embedding { weight: Param::filled(0.0) }
}
