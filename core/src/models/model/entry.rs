//! A tensor that a model stores, and what training does with it.

use super::Sizes;
use crate::graph::{Mode, NodeId, Var, trace};
use crate::numbers::data::Approx;
use crate::program::Upkeep;
use crate::shape::Extent;
use crate::support::error::Result;

/// Those of a shape, unless it is `Dyn`.
type Axes = Option<&'static [Extent]>;

/// One entry of a model's state dict.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Entry {
    pub(crate) stored: Approx,
    pub(crate) upkeep: Upkeep,
    /// As its type names them, and the lengths that it was built with.
    pub(crate) axes: &'static [Extent],
    pub(crate) sizes: Sizes,
}

// The typed wrappers are compiled again for each shape, so they leave their work to these.
impl Entry {
    /// `stored`, if it holds floats and fits the `axes`. It gives run-time ones their lengths.
    pub(super) fn new(upkeep: Upkeep, axes: Axes, stored: Approx) -> Result<Self> {
        let kind = if upkeep.is_param() { "parameter" } else { "buffer" };
        let own = |at: usize| stored.dims.get(at).map_or(1, |&length| length.max(1));
        let each = |(at, axis): (usize, &Extent)| axis.length(&mut |_| None).unwrap_or(own(at));
        let dims = axes
            .map_or_else(|| stored.dims.clone(), |own| own.iter().enumerate().map(each).collect());
        stored.expect_floats(&format!("the array for a {kind}"), &dims)?;
        Ok(Self { stored, upkeep, axes: axes.unwrap_or_default(), sizes: Sizes::new() })
    }

    /// `value` is given the shape, which has the lengths of the [`Sizes`] that are being built with.
    pub(super) fn from_fn(
        upkeep: Upkeep,
        axes: Axes,
        value: &mut dyn FnMut(&[usize]) -> f32,
    ) -> Self {
        let axes = axes.unwrap_or(&[Extent::Named("Dyn")]);
        let (dims, sizes) = Sizes::of_new_tensor(axes);
        Self { stored: Approx::from_f32(dims.clone(), || value(&dims)), upkeep, axes, sizes }
    }

    /// Its value, after the updates that the recording has made so far.
    #[track_caller]
    pub(super) fn latest(&self) -> Var {
        let latest = self.source().and_then(|source| {
            trace::with(|trace| *trace.graph.effects.written.get(&source).unwrap_or(&source))
        });
        latest.map_or(Var::DEAD, Var::of)
    }

    /// Its source, if the recording is in training mode.
    #[track_caller]
    pub(super) fn source_in_training(&self) -> Option<NodeId> {
        self.source().filter(|_| Mode::current() == Mode::Training)
    }

    /// Its source in the recording, which fails if it is not part of the model being traced.
    #[track_caller]
    fn source(&self) -> Option<NodeId> {
        let address = std::ptr::from_ref(self).addr();
        let foreign =
            "this parameter is not one of the model's: it is a copy, or its field is skipped";
        trace::try_with(|trace| {
            trace.addresses.params.get(&address).copied().ok_or_else(|| foreign.into())
        })
    }
}

/// Makes a type whose field `entry` is an [`Entry`] a leaf of models.
macro_rules! leaf {
    ($leaf:ident $(<$shape:ident>)?) => {
        #[diagnostic::do_not_recommend]
        impl$(<$shape>)? crate::support::mirror::Mirrored for $leaf$(<$shape>)? {
            type Mirror<T> = T;

            fn leaves<'a, T>(mirror: &'a T, path: &str, found: &mut Vec<(String, &'a T)>) {
                found.push((path.into(), mirror));
            }
        }

        #[diagnostic::do_not_recommend]
        impl$(<$shape>)? super::Model for $leaf$(<$shape>)? {
            fn mirror<T>(&self, path: &str, leaf: &mut dyn FnMut(&str) -> T) -> T {
                leaf(path)
            }

            fn list<'a>(&'a self, path: &str, inventory: &mut super::Inventory<'a>) {
                inventory.entries.push((path.into(), &self.entry));
            }

            fn list_mut<'a>(&'a mut self, found: &mut Vec<&'a mut Entry>) {
                found.push(&mut self.entry);
            }
        }

        impl$(<$shape>)? std::fmt::Debug for $leaf$(<$shape>)? {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.entry.stored.fmt(f)
            }
        }
    };
}
pub(super) use leaf;
