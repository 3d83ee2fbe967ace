//! The element types of ONNX tensors.

use std::fmt;
use std::ops::RangeInclusive;

use super::{Outcome, SmallFloat};
use crate::backends::profile::Format;
use crate::numbers::float::BinaryFormat;

/// What the elements of an ONNX tensor are.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum ElementType {
    /// `float64`, `float32`, `float16` or `bfloat16`.
    Float(Format),
    /// A signed integer of this many bits.
    Int(u32),
    /// An unsigned integer of this many bits.
    Uint(u32),
    /// A truth value, given and reported as 0 or 1.
    Bool,
    /// A float of 8 or 4 bits.
    Small(SmallFloat),
}

impl ElementType {
    pub(super) const F32: Self = Self::Float(Format::F32);
    pub(super) const F64: Self = Self::Float(Format::F64);
    pub(super) const I32: Self = Self::Int(32);
    pub(super) const I64: Self = Self::Int(64);

    /// The type with this number in `TensorProto.DataType`.
    pub(super) fn numbered(number: i64) -> Outcome<Self> {
        let refuse = |name: &str| Err(format!("the element type {name}"));
        Ok(match number {
            1 => Self::F32,
            2 => Self::Uint(8),
            3 => Self::Int(8),
            4 => Self::Uint(16),
            5 => Self::Int(16),
            6 => Self::Int(32),
            7 => Self::I64,
            8 => return refuse("string"),
            9 => Self::Bool,
            10 => Self::Float(Format::F16),
            11 => Self::F64,
            12 => Self::Uint(32),
            13 => Self::Uint(64),
            14 => return refuse("complex64"),
            15 => return refuse("complex128"),
            16 => Self::Float(Format::BF16),
            17 => Self::Small(SmallFloat::E4M3),
            18 => Self::Small(SmallFloat::E4M3Fnuz),
            19 => Self::Small(SmallFloat::E5M2),
            20 => Self::Small(SmallFloat::E5M2Fnuz),
            21 => Self::Uint(4),
            22 => Self::Int(4),
            23 => Self::Small(SmallFloat::E2M1),
            24 => Self::Small(SmallFloat::E8M0),
            25 => Self::Uint(2),
            26 => Self::Int(2),
            _ => return refuse(&format!("number {number}")),
        })
    }

    /// Whether it is one of the float types.
    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_) | Self::Small(_))
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self, Self::Int(_) | Self::Uint(_))
    }

    /// The format of a float of 16 or 32 bits.
    pub(super) fn binary(self) -> Option<BinaryFormat> {
        if let Self::Float(format) = self { format.binary() } else { None }
    }

    /// The bits that an element takes in a file.
    pub(super) fn bits(self) -> u32 {
        match self {
            Self::Float(_) => self.binary().map_or(64, BinaryFormat::width),
            Self::Int(bits) | Self::Uint(bits) => bits,
            Self::Bool => 8,
            Self::Small(own) => own.bits(),
        }
    }

    /// The values of a type that is not a float.
    pub(super) fn range(self) -> RangeInclusive<i128> {
        match self {
            Self::Int(bits) => -(1 << (bits - 1))..=(1 << (bits - 1)) - 1,
            Self::Uint(bits) => 0..=(1 << bits) - 1,
            _ => 0..=1,
        }
    }

    /// `x` as a type that is not a float holds it: its low bits, or whether it is not 0.
    pub(super) fn wrap(self, x: i128) -> Outcome<i64> {
        let wrapped = match self {
            Self::Int(bits) => x << (128 - bits) >> (128 - bits),
            Self::Uint(bits) => x & ((1 << bits) - 1),
            _ => (x != 0).into(),
        };
        wrapped.try_into().map_err(|_| format!("the uint64 {wrapped} is over the limit, 2^63 − 1"))
    }

    /// `x` rounded to a float type.
    pub(super) fn round(self, x: f64) -> f64 {
        match self {
            Self::Small(own) => own.round(x, false),
            _ => self.binary().map_or(x, |format| format.round(x)),
        }
    }
}

/// The name that NumPy gives it.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(Format::BF16) => f.write_str("bfloat16"),
            Self::Float(_) => write!(f, "float{}", self.bits()),
            Self::Int(bits) => write!(f, "int{bits}"),
            Self::Uint(bits) => write!(f, "uint{bits}"),
            Self::Bool => f.write_str("bool"),
            Self::Small(own) => f.write_str(own.name()),
        }
    }
}
