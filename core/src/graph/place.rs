//! Where an operation came from.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use crate::text::printable;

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
    /// Tells apart the calls of built-ins.
    pub(crate) call: usize,
    /// The user's file and line. It means nothing if the place [is imported](Self::is_imported).
    pub location: &'static Location<'static>,
    /// The pass.
    pub pass: Pass,
    pub(crate) imported: bool,
}

impl Place {
    /// Whether it is a node of an imported model, and so has a name in place of a file and line.
    pub fn is_imported(&self) -> bool {
        self.imported
    }

    /// Whether both are inside one call of a built-in, in either pass.
    pub(crate) fn is_in_same_built_in(&self, other: &Self) -> bool {
        self.within.is_some() && other.within.is_some() && self.call == other.call
    }
}

#[cfg(feature = "files")]
impl serde::Serialize for Place {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut place = serializer.serialize_struct("Place", 5)?;
        place.serialize_field("layer", &*self.layer)?;
        place.serialize_field("within", &self.within)?;
        place.serialize_field("file", self.location.file())?;
        place.serialize_field("line", &self.location.line())?;
        place.serialize_field("pass", &self.pass)?;
        place.end()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pass = match self.pass {
            Pass::Forward => "forward pass",
            Pass::Backward => "backward pass",
            Pass::Update => "update",
        };
        if self.imported {
            let name = printable(&self.layer);
            return match self.within {
                Some(operator) => write!(f, "node `{name}` ({operator}, {pass})"),
                None => write!(f, "`{name}` ({pass})"),
            };
        }
        write!(f, "{}:{} (", self.location.file(), self.location.line())?;
        if let Some(within) = self.within {
            write!(f, "{within}, ")?;
        }
        match &*self.layer {
            "" => write!(f, "{pass})"),
            layer => write!(f, "{pass} of `{}`)", printable(layer)),
        }
    }
}
