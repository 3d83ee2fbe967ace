//! What a certificate says of an input: its range, or its values.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::digest::Digest;
use super::number::{Number, unsigned_zero};
use crate::backends::profile::{Format, Profile};
use crate::backends::range::Span;
use crate::numbers::data::{Approx, Buffer, Data, Shared};
use crate::support::error::{Error, Result};

/// The floats that a box is made of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Floats {
    F32,
    F64,
}

impl Floats {
    pub fn of(profile: &Profile) -> Self {
        if profile.storage == Format::F64 { Self::F64 } else { Self::F32 }
    }

    pub fn name(self) -> &'static str {
        if self == Self::F32 { "f32" } else { "f64" }
    }

    /// The least of them that is at least `x`.
    pub fn ceil(self, x: f64) -> f64 {
        let nearest = x as f32;
        match self {
            Self::F32 if f64::from(nearest) < x => nearest.next_up().into(),
            Self::F32 => nearest.into(),
            Self::F64 => x,
        }
    }

    pub fn floor(self, x: f64) -> f64 {
        -self.ceil(-x)
    }
}

/// The range of a tensor: one pair of ends for all elements, or one for each.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Ends {
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

impl Ends {
    pub fn new(low: Vec<f64>, high: Vec<f64>) -> Self {
        let [low, high] = [low, high].map(|mut end| {
            if end.iter().all(|&x| x == end[0]) {
                end.truncate(1);
            }
            end.into_iter().map(unsigned_zero).collect()
        });
        Self { low, high }
    }

    pub fn at(&self, index: usize) -> [f64; 2] {
        [&self.low, &self.high].map(|end| end[index.min(end.len() - 1)])
    }

    /// Checks that each range is finite, in order, and holds one of the `floats`.
    pub fn validate(&self, key: &str, floats: Floats) -> Result<()> {
        let count = self.low.len().max(self.high.len());
        (0..count).try_for_each(|index| {
            let [low, high] = self.at(index);
            let problem = if low.is_nan() || high.is_nan() {
                "has a NaN"
            } else if low.is_infinite() || high.is_infinite() {
                "is infinite"
            } else if low > high {
                "is reversed"
            } else if floats.ceil(low) > high {
                "holds no f32"
            } else {
                return Ok(());
            };
            let element = if count > 1 { format!("element {index} of ") } else { String::new() };
            Err(Error::Invalid(format!(
                "the range [{low:?}, {high:?}] of {element}{key:?} {problem}"
            )))
        })
    }

    /// From the first to the last of the `floats` in each range.
    pub fn spans(&self, len: usize, floats: Floats) -> Shared<Span> {
        let span = |index| {
            let [low, high] = self.at(index);
            Span { low: floats.ceil(low), high: floats.floor(high), error: 0.0 }
        };
        Arc::new(Buffer::collect(len, (0..len).map(span)))
    }

    /// The box's lowest corner, which stands in for the example that the model was traced on.
    pub fn corner(&self, dims: &[usize], floats: Floats) -> Approx {
        let len = dims.iter().product();
        let lows = (0..len).map(|index| floats.ceil(self.at(index)[0]));
        let data = match floats {
            Floats::F32 => Data::F32(Arc::new(Buffer::collect(len, lows.map(|x| x as f32)))),
            Floats::F64 => Data::F64(Arc::new(Buffer::collect(len, lows))),
        };
        Approx::exact(dims.into(), data)
    }
}

/// An input, or another stored tensor that has a range.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Source {
    pub key: String,
    pub shape: Vec<usize>,
    /// Of the rest.
    pub sha256: String,
    pub values: Values,
    /// The declared error of each fixed value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<f64>,
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Values {
    Range(Ends),
    FixedF32(Vec<Number>),
    FixedF64(Vec<Number>),
    FixedIntegers(Vec<i64>),
}

impl Source {
    pub fn ranged(key: &str, shape: &[usize], ends: &Ends) -> Self {
        let sha256 = Digest::default().counts(shape).floats(&ends.low).floats(&ends.high).finish();
        let values = Values::Range(ends.clone());
        Self { key: key.into(), shape: shape.into(), sha256, values, errors: Vec::new() }
    }

    /// `stored` must be [binary](Approx::in_binary).
    pub fn fixed(key: &str, stored: &Approx) -> Result<Self> {
        let numbers = || {
            let values = stored.data.rounded::<f64>();
            if values.iter().any(|x| x.is_nan()) {
                return Err(Error::Invalid(format!("{key:?} has no range, and holds a NaN")));
            }
            Ok(values.iter().copied().map(Number).collect())
        };
        Ok(Self {
            key: key.into(),
            shape: stored.dims.clone(),
            sha256: Digest::default().tensor(stored).finish(),
            values: match &stored.data {
                Data::Int(integers) => Values::FixedIntegers(integers.to_vec()),
                Data::F32(_) => Values::FixedF32(numbers()?),
                Data::F64(_) | Data::Real(_) => Values::FixedF64(numbers()?),
            },
            errors: stored.error.as_ref().map_or_else(Vec::new, |errors| errors.to_vec()),
        })
    }

    pub fn ends(&self) -> Option<&Ends> {
        if let Values::Range(ends) = &self.values { Some(ends) } else { None }
    }

    /// The number of elements, or `usize::MAX` if that is less.
    pub fn len(&self) -> usize {
        self.shape.iter().fold(1, |len, &length| length.saturating_mul(len))
    }

    /// Checks a source that was read from a file, so that the other methods cannot fail.
    pub fn validate(&self, floats: Floats) -> Result<()> {
        let (key, len) = (&self.key, self.len());
        let fits = match &self.values {
            Values::Range(Ends { low, high }) => {
                [low, high].iter().all(|end| end.len() == 1 || end.len() == len)
            }
            Values::FixedF32(values) | Values::FixedF64(values) => values.len() == len,
            Values::FixedIntegers(values) => values.len() == len,
        };
        if len == 0 || !fits || ![0, len].contains(&self.errors.len()) {
            return Err(Error::Invalid(format!("the values of {key:?} do not fit its shape")));
        }
        if let Some(&negative) = self.errors.iter().find(|&&error| error < 0.0) {
            return Err(Error::DeclaredError(negative));
        }
        self.ends().map_or(Ok(()), |ends| ends.validate(key, floats))
    }

    /// Its fixed values, or a point of its range.
    pub fn example(&self, floats: Floats) -> Approx {
        let data = match &self.values {
            Values::Range(ends) => return ends.corner(&self.shape, floats),
            Values::FixedF32(all) => Data::F32(Arc::new(Buffer::mapped(all, |x| x.0 as f32))),
            Values::FixedF64(all) => Data::F64(Arc::new(Buffer::mapped(all, |x| x.0))),
            Values::FixedIntegers(all) => Data::Int(Arc::new(Buffer::mapped(all, |&x| x))),
        };
        let error = Some(&self.errors).filter(|errors| !errors.is_empty());
        let error = error.map(|errors| Arc::new(Buffer::mapped(errors, |&x| x)));
        Approx { dims: self.shape.clone(), data, error }
    }
}
