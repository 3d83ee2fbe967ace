//! Reads arrays from safetensors and `.npy` files.

mod encoding;
mod entries;
mod npy;
mod reader;
mod shards;
mod view;

pub use entries::read_safetensors;
pub(crate) use entries::{Entry, read_entries};
pub(crate) use npy::read_npy_with_width;
pub use npy::{read_npy, read_npy_from};
pub(crate) use reader::{Reader, encoding_of};
pub(crate) use view::View;

/// The keys of a checkpoint's metadata, and what is special about some of its tensors' keys.
pub(crate) mod format {
    pub const VERSION: (&str, &str) = ("ulpine.format", "1");
    /// The version of a file with accumulated gradients, a loss scale or averaged weights.
    pub const VERSION_WITH_RECIPES: &str = "2";
    pub const OPTIMIZER: &str = "ulpine.optimizer";
    pub const UPDATES: &str = "ulpine.updates";
    pub const STEP_SLOT: &str = "step";
    pub const DECLARED_SUFFIX: &str = ".declared";
    /// Step counts are stored as floats.
    pub const MAX_STEPS: u64 = 1 << f64::MANTISSA_DIGITS;

    pub fn state_key(param: &str, slot: &str) -> String {
        crate::support::key::Role::State.key(&format!("{param}.{slot}")).to_string()
    }
}
