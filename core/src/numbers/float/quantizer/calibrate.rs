//! Choosing a scale and a zero point from the extremes of a tensor.

use std::ops::RangeInclusive;

use ndarray::{ArrayView, Axis, Dimension};

use super::Quantizer;
use crate::numbers::float::FloatError;

/// How min-max calibration lays the codes over the values. Zero always has a code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Calibration {
    /// The codes span the least value to the greatest.
    Affine,
    /// The codes span ± the greatest magnitude, and the zero point is the middle code: 0 for
    /// `-127..=127` or `-128..=127`, and 128 for `0..=255`.
    Symmetric,
}

impl Quantizer {
    /// One quantizer for a whole tensor, from its least and greatest values.
    ///
    /// It needs two codes or more, and at least one value; all values must be finite. The scale is
    /// never subnormal, and is 1 if every value is zero.
    pub fn calibrate<D: Dimension>(
        values: ArrayView<'_, f32, D>,
        codes: RangeInclusive<i32>,
        calibration: Calibration,
    ) -> Result<Self, FloatError> {
        if values.is_empty() {
            return Err(FloatError::NoValues);
        }
        let (least, greatest) = values.iter().try_fold((0f32, 0f32), |(least, greatest), &x| {
            x.is_finite().then(|| (least.min(x), greatest.max(x))).ok_or(FloatError::NotFinite(x))
        })?;
        Self::spanning(least.into(), greatest.into(), codes, calibration)
    }

    /// One quantizer for each index along `axis`, each [calibrated](Self::calibrate) on its slice.
    pub fn calibrate_per_channel<D: Dimension>(
        values: ArrayView<'_, f32, D>,
        axis: Axis,
        codes: RangeInclusive<i32>,
        calibration: Calibration,
    ) -> Result<Vec<Self>, FloatError> {
        if axis.index() >= values.ndim() {
            return Err(FloatError::NoSuchAxis { axis: axis.index(), rank: values.ndim() });
        }
        if values.is_empty() {
            return Err(FloatError::NoValues);
        }
        let channels = values.axis_chunks_iter(axis, 1);
        channels.map(|channel| Self::calibrate(channel, codes.clone(), calibration)).collect()
    }

    /// The quantizer for values from `least` ≤ 0 to `greatest` ≥ 0.
    fn spanning(
        least: f64,
        greatest: f64,
        codes: RangeInclusive<i32>,
        calibration: Calibration,
    ) -> Result<Self, FloatError> {
        let (min, max) = (*codes.start(), *codes.end());
        if min >= max {
            return Err(FloatError::InvalidCodeRange { min, max });
        }
        let span = match calibration {
            Calibration::Affine => greatest - least,
            Calibration::Symmetric => 2.0 * greatest.max(-least),
        };
        let steps = f64::from(max.abs_diff(min));
        // A subnormal scale could round so far down that most values were clipped.
        let scale = if span == 0.0 { 1.0 } else { ((span / steps) as f32).max(f32::MIN_POSITIVE) };
        let steps_below_zero = match calibration {
            Calibration::Affine => (-least / f64::from(scale)).round_ties_even().min(steps),
            Calibration::Symmetric => (steps / 2.0).ceil(),
        };
        Self::new(scale, (f64::from(min) + steps_below_zero) as i32, codes)
    }
}
