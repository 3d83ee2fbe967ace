//! The formats that a profile can name.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::numbers::float::BinaryFormat;

/// A floating-point format of a backend.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// IEEE 754 binary64.
    F64,
    /// IEEE 754 binary32.
    F32,
    /// The range of f32 with 11 significant bits.
    TF32,
    /// bfloat16.
    BF16,
    /// IEEE 754 binary16.
    F16,
}

impl Format {
    /// The same format, unless it is f64.
    pub fn binary(self) -> Option<BinaryFormat> {
        match self {
            Self::F64 => None,
            Self::F32 => Some(BinaryFormat::F32),
            Self::TF32 => Some(BinaryFormat::TF32),
            Self::BF16 => Some(BinaryFormat::BF16),
            Self::F16 => Some(BinaryFormat::F16),
        }
    }

    /// The number of significant bits.
    pub fn precision(self) -> u32 {
        self.binary().map_or(f64::MANTISSA_DIGITS, BinaryFormat::precision)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.binary() {
            Some(format) => format.fmt(f),
            None => f.pad("f64"),
        }
    }
}

/// How a number that a format cannot hold is rounded.
#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    /// To the nearest, with any rule for ties.
    Nearest,
    /// Toward zero, or more accurately than that. An accumulator may cut each term short at the
    /// last place of the largest one, as tensor cores do. For that, a subnormal factor counts as
    /// the least normal number.
    TowardZero,
}
