//! Where an operation came from.

use std::fmt;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;

use super::{BuiltIn, Property};
use crate::support::text::{excerpt, printable};

/// The most bytes that are printed of a path that an imported file gives.
const SHOWN: usize = 200;

/// The part of a training step that an operation belongs to.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[cfg_attr(feature = "files", derive(serde::Serialize), serde(rename_all = "snake_case"))]
pub enum Pass {
    /// The model and the loss.
    Forward,
    /// The gradients.
    Backward,
    /// The optimizer.
    Update,
}

impl Pass {
    pub(crate) fn name(self) -> &'static str {
        ["forward pass", "backward pass", "update"][self as usize]
    }
}

/// The layer, source line and pass of an operation.
///
/// An operation of the backward pass has the layer and line of the one that it differentiates.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
pub struct Place {
    /// The layer's path, such as `blocks.0.attention`; empty for the model itself and the loss.
    /// In the update pass, the parameter's name. In an imported model, the node's name.
    pub layer: Arc<str>,
    /// The built-in that the operation is part of, such as `cross_entropy`, or an imported
    /// node's operator.
    pub within: Option<&'static str>,
    /// What that built-in or operator declares.
    pub(crate) properties: &'static [Property],
    /// Tells apart the calls of built-ins.
    pub(crate) call: usize,
    /// The user's file and line, or in an update the optimizer's. It means nothing if the place
    /// [is imported](Self::is_imported): [`source_line`](Self::source_line) serves both kinds.
    pub location: &'static Location<'static>,
    /// The pass.
    pub pass: Pass,
    /// Whether it belongs to the loss, which mixed precision keeps in the format of the master weights.
    pub(crate) is_loss: bool,
    pub(crate) imported: Option<Arc<Provenance>>,
}

/// Where an imported node was in the program that it was exported from, as far as its file says.
#[derive(Default, PartialEq, Eq, Hash, Debug)]
pub(crate) struct Provenance {
    pub module: Option<String>,
    pub line: Option<(String, u32)>,
}

impl Place {
    /// Whether it is a node of an imported model, and so has a name in place of a file and line.
    pub fn is_imported(&self) -> bool {
        self.imported.is_some()
    }

    /// The path of the module that holds the operation, such as `blocks.0.attention`; empty for the
    /// model itself.
    ///
    /// In an imported model that is PyTorch's path, if the exporter stored it. It is the file's own
    /// text, so make it [`printable`] to show it. In a Rust model it is the [`layer`](Self::layer),
    /// and an update has none.
    pub fn module(&self) -> Option<&str> {
        match &self.imported {
            Some(provenance) => provenance.module.as_deref(),
            None => (self.pass != Pass::Update).then_some(&self.layer),
        }
    }

    /// The user's file and line. In an imported model that is the innermost line of Python outside
    /// PyTorch itself, if the exporter stored one.
    pub fn source_line(&self) -> Option<(&str, u32)> {
        match &self.imported {
            Some(provenance) => provenance.line.as_ref().map(|(file, line)| (&**file, *line)),
            None => Some((self.location.file(), self.location.line())),
        }
    }

    /// The name of its file, if it is in an optimizer of this crate, whose path says nothing to users.
    fn built_in_optimizer_file(&self) -> Option<&str> {
        let (file, source) =
            (Path::new(self.location.file()), Path::new(file!()).ancestors().nth(2)?);
        file.file_name()?.to_str().filter(|_| self.pass == Pass::Update && file.starts_with(source))
    }

    /// Whether it is inside a built-in that declares `property`, in any pass.
    pub(crate) fn has(&self, property: Property) -> bool {
        self.properties.contains(&property)
    }

    /// The same, in the backward pass.
    pub(crate) fn is_gradient_with(&self, property: Property) -> bool {
        self.pass == Pass::Backward && self.has(property)
    }

    /// Starts call number `call` of `built_in`, or leaves any built-in.
    pub(super) fn enter(&mut self, built_in: Option<BuiltIn>, call: usize) {
        self.within = built_in.map(|own| own.name);
        self.properties = built_in.map(|own| own.properties).unwrap_or_default();
        self.call = call;
    }

    /// Whether both are inside one call of a built-in, in either pass.
    pub(crate) fn is_in_same_built_in(&self, other: &Self) -> bool {
        self.within.is_some() && other.within.is_some() && self.call == other.call
    }

    /// The same, in one pass.
    pub(crate) fn is_in_same_kernel(&self, other: &Self) -> bool {
        self.is_in_same_built_in(other) && self.pass == other.pass
    }
}

#[cfg(feature = "files")]
impl serde::Serialize for Place {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut place = serializer.serialize_struct("Place", 6)?;
        place.serialize_field("layer", &*self.layer)?;
        place.serialize_field("module", &self.module())?;
        place.serialize_field("within", &self.within)?;
        place.serialize_field("file", &self.source_line().map(|(file, _)| file))?;
        place.serialize_field("line", &self.source_line().map(|(_, line)| line))?;
        place.serialize_field("pass", &self.pass)?;
        place.end()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pass = self.pass.name();
        if self.is_imported() {
            let name = printable(&self.layer);
            match self.within {
                Some(operator) => write!(f, "node `{name}` ({operator}, {pass}")?,
                None => write!(f, "`{name}` ({pass}")?,
            }
            if let Some(module) = self.module().filter(|path| !path.is_empty()) {
                write!(f, " of `{}`", excerpt(module, SHOWN))?;
            }
            if let Some((file, line)) = self.source_line() {
                write!(f, ", {}:{line}", excerpt(file, SHOWN))?;
            }
            return f.write_str(")");
        }
        match self.built_in_optimizer_file() {
            Some(name) => write!(f, "Ulpine's {name}")?,
            None => f.write_str(self.location.file())?,
        }
        write!(f, ":{} (", self.location.line())?;
        if let Some(within) = self.within {
            write!(f, "{within}, ")?;
        }
        match &*self.layer {
            "" => write!(f, "{pass})"),
            layer => write!(f, "{pass} of `{}`)", printable(layer)),
        }
    }
}
