//! Models: structs of parameters, with a `forward`.

mod buffer;
mod containers;
mod counter;
mod entry;
mod init;
mod param;
mod sizes;

use std::sync::Arc;

pub use crate::numbers::Rng;
pub use buffer::Buffer;
pub use counter::Counter;
pub use entry::Entry;
pub use init::Init;
pub use param::Param;
pub use sizes::Sizes;

use crate::graph::trace;
use crate::models::tensor::Tensors;
use crate::numbers::data::Approx;
use crate::program::Upkeep;
use crate::support::mirror::{Fields, Mirrored, Tree};

/// A struct of parameters and other models. Derive it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a model or a parameter",
    note = "a layer needs `#[derive(Model)]`, and a field with no parameters `#[model(skip)]`"
)]
pub trait Model: Mirrored {
    /// Makes each parameter's leaf from its name.
    #[doc(hidden)]
    fn mirror<T>(&self, path: &str, leaf: &mut dyn FnMut(&str) -> T) -> Self::Mirror<T>;

    /// Enters this layer and everything in it.
    #[doc(hidden)]
    fn list<'a>(&'a self, path: &str, inventory: &mut Inventory<'a>);

    /// The parameters and buffers, in the order of [`Model::list`].
    #[doc(hidden)]
    fn list_mut<'a>(&'a mut self, found: &mut Vec<&'a mut Entry>);

    /// The stored parameters and buffers, by field and by name.
    fn params(&self) -> Tree<Self, Approx>
    where
        Self: Sized,
    {
        let mut stored = Inventory::of(self).entries.into_iter().map(|(_, own)| own.stored.clone());
        Tree(self.mirror("", &mut |_| stored.next().expect("`list` and `mirror` agree")))
    }

    /// Stops training this parameter, or every parameter of this layer.
    ///
    /// A frozen parameter has no gradient and no update, and gradients still flow through it to
    /// earlier layers. Buffers are still updated: [`Mode::evaluating`](crate::Mode::evaluating)
    /// stops that.
    fn freeze(&mut self) {
        assign(self, Upkeep::Frozen);
    }

    /// Undoes [`Model::freeze`].
    fn unfreeze(&mut self) {
        assign(self, Upkeep::Trainable);
    }
}

fn assign(model: &mut (impl Model + ?Sized), upkeep: Upkeep) {
    let mut entries = Vec::new();
    model.list_mut(&mut entries);
    entries
        .into_iter()
        .filter(|entry| entry.upkeep.is_param())
        .for_each(|entry| entry.upkeep = upkeep);
}

/// The parameters and buffers of `model` with their names, to be changed.
pub(crate) fn entries_mut(model: &mut impl Model) -> Vec<(String, &mut Entry)> {
    let names: Vec<String> = Inventory::of(model).entries.into_iter().map(|own| own.0).collect();
    let mut entries = Vec::new();
    model.list_mut(&mut entries);
    names.into_iter().zip(entries).collect()
}

/// A model that can be run by itself. [`#[forward]`](macro@crate::forward) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `forward` that can be run by itself",
    note = "it needs `#[forward]` on a `forward` that is not generic and has only tensor arguments"
)]
pub trait Forward: Model + Sized {
    /// The argument of `forward`, or a tuple if it has several.
    type Input: Tensors;
    /// What `forward` returns.
    type Output: Tensors;
    /// The arguments of `forward`, by name.
    type Arguments: Fields;
    /// The `#[named]` intermediates of `forward`.
    type Named: Fields;

    /// Calls `forward`.
    #[doc(hidden)]
    fn trace(&self, input: Self::Input) -> Self::Output;
}

/// The layers, parameters and buffers of a model, with their names.
#[doc(hidden)]
#[derive(Default)]
pub struct Inventory<'a> {
    pub(crate) layers: Vec<((usize, &'static str), Arc<str>)>,
    pub(crate) entries: Vec<(String, &'a Entry)>,
}

impl<'a> Inventory<'a> {
    pub(crate) fn of(model: &'a impl Model) -> Self {
        let mut inventory = Self::default();
        model.list("", &mut inventory);
        inventory
    }

    pub fn layer<L>(&mut self, path: &str, layer: &L) {
        self.layers.push((trace::identity(layer), path.into()));
    }
}
