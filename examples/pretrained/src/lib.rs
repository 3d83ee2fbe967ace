//! Four pretrained networks, and what their commands share.

pub mod command;
pub mod distilgpt2;
pub mod llama;
pub mod minilm;
pub mod picture;
pub mod resnet18;
pub mod source;
pub mod text;

use ulpine::prelude::*;
use ulpine::shape::Axis;

/// A table for a checkpoint to fill. Drawing one at random would take longer than loading it.
fn blank_embedding<Tokens: Axis, D: Axis>() -> EmbeddingOf<Tokens, D> {
    EmbeddingOf { weight: Param::filled(0.0) }
}
