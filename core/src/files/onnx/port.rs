//! The inputs and outputs that a model declares.

use std::fmt;

use super::{ElementType, Outcome, allowance, proto};

/// An input or an output of a model. It prints as `x: float32 [batch, 784]`.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Port {
    /// The name in the file.
    pub name: String,
    /// The type of its elements.
    pub element: ElementType,
    /// Its axes, unless the file does not say how many there are.
    pub axes: Option<Vec<Dimension>>,
}

/// The length of an axis, as a model declares it.
#[derive(Clone, PartialEq, Eq, Debug)]
pub enum Dimension {
    /// This length only.
    Fixed(usize),
    /// Any length, but the same in every input that has this name for an axis.
    Symbolic(String),
    /// Any length.
    Unknown,
}

impl Port {
    /// The error names what is not supported.
    pub(super) fn new(info: proto::ValueInfo) -> Outcome<Self> {
        let tensor = info.declared.and_then(|declared| declared.tensor);
        let tensor = tensor.ok_or("a value that is not a tensor")?;
        let dimension = |axis: proto::Dimension| match axis.dim_value.map(usize::try_from) {
            Some(Ok(length)) => Dimension::Fixed(length),
            // Some exporters write −1 or "?" for an axis that they know nothing about.
            _ if matches!(&*axis.dim_param, "" | "?") => Dimension::Unknown,
            _ => Dimension::Symbolic(axis.dim_param),
        };
        Ok(Self {
            name: info.name,
            element: ElementType::numbered(tensor.elem_type.into())?,
            axes: tensor.shape.map(|shape| shape.dim.into_iter().map(dimension).collect()),
        })
    }

    /// Refuses a shape that no tensor within the limits has.
    pub(super) fn check(&self) -> Outcome<()> {
        let least =
            |axis: &Dimension| if let Dimension::Fixed(length) = axis { *length } else { 1 };
        allowance::count(&self.axes.iter().flatten().map(least).collect::<Vec<_>>()).map(drop)
    }

    /// The element type and the axes.
    pub(super) fn signature(&self) -> String {
        let Some(axes) = &self.axes else { return self.element.to_string() };
        let axes: Vec<String> = axes.iter().map(Dimension::to_string).collect();
        format!("{} [{}]", self.element, axes.join(", "))
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name.escape_debug(), self.signature())
    }
}

impl fmt::Display for Dimension {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(length) => length.fmt(f),
            Self::Symbolic(name) => name.escape_debug().fmt(f),
            Self::Unknown => f.write_str("?"),
        }
    }
}
