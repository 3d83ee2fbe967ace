//! Models in ONNX files, imported into the same graph as any other. It needs the feature `onnx`.
//!
//! ```no_run
//! use ulpine::onnx::OnnxModel;
//! use ulpine::{Approx, Bound, Evaluate, ndarray::Array2};
//!
//! let model = OnnxModel::load("model.onnx")?;
//! let x = Approx::new(&Array2::<f32>::ones((1, 784)));
//! let context = model.context([("x".to_owned(), x)].into())?;
//! println!("{}", context.bounds::<f32>(Bound::Tight)?);
//! # Ok::<(), ulpine::Error>(())
//! ```

mod allowance;
mod arrange;
mod attribute;
mod bind;
mod builder;
mod call;
mod context;
mod element;
mod evaluate;
mod external;
mod import;
mod loader;
mod metadata;
mod model;
mod node;
mod ops;
mod order;
mod port;
mod proto;
mod small_float;
mod stored;
mod unsupported;
mod value;

pub use attribute::Setting;
pub use builder::{OnnxBuilder, Operation};
pub use context::OnnxContext;
pub use element::ElementType;
pub use model::OnnxModel;
pub use port::{Dimension, Port};
pub use small_float::SmallFloat;
pub use stored::read_tensor;

/// A result, or a sentence that the caller completes with the file or the node.
type Outcome<T> = Result<T, String>;

/// A name from a file, as messages show it.
fn quoted(name: &str) -> String {
    const LONGEST: usize = 200;
    let shown: String = name.chars().take(LONGEST).collect();
    format!("`{}{}`", shown.escape_debug(), if shown.len() < name.len() { "…" } else { "" })
}

fn all_quoted<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    names.into_iter().map(|name| quoted(name)).collect::<Vec<_>>().join(", ")
}
