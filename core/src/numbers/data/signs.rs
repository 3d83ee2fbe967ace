//! What one pass over some floats finds out about them.

use crate::kernel::vectorized;

/// The values that a bound must know of, if a tensor has any.
#[derive(Clone, Copy, Default, PartialEq, Debug)]
pub(crate) struct Signs {
    /// Whether any is infinite or NaN.
    pub not_finite: bool,
    /// Whether any is below 0.
    pub negative: bool,
}

impl Signs {
    pub fn of_f32(values: &[f32]) -> Self {
        // As signed integers the positive encodings come last, and as unsigned the negative ones.
        // Integer maxima with no early exit vectorise.
        let (positive, negative) = vectorized(
            #[inline(always)]
            || {
                let bits = values.iter().map(|x| x.to_bits());
                bits.fold((0, 0), |(up, down), x| (x.cast_signed().max(up), x.max(down)))
            },
        );
        let [positive, negative] = [positive.cast_unsigned(), negative].map(f32::from_bits);
        Self {
            not_finite: !positive.is_finite() || !negative.is_finite(),
            negative: negative < 0.0 || negative.is_nan() && values.iter().any(|&x| x < 0.0),
        }
    }

    pub fn of_f64(values: &[f64]) -> Self {
        let one = |&x: &f64| Self { not_finite: !x.is_finite(), negative: x < 0.0 };
        vectorized(
            #[inline(always)]
            || values.iter().map(one).fold(Self::default(), Self::or),
        )
    }

    /// Those of two tensors together.
    #[inline(always)]
    pub fn or(self, other: Self) -> Self {
        Self {
            not_finite: self.not_finite | other.not_finite,
            negative: self.negative | other.negative,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_pair_of_kinds_of_value_is_told_apart() {
        let kinds = [0.0, 1e-45, 1.0, f32::MAX, f32::INFINITY, f32::NAN].map(|x| [x, -x]).concat();
        for &a in &kinds {
            for &b in &kinds {
                let not_finite = !a.is_finite() || !b.is_finite();
                let expected = Signs { not_finite, negative: a < 0.0 || b < 0.0 };
                assert_eq!(Signs::of_f32(&[a, b]), expected, "{a} and {b}");
                assert_eq!(Signs::of_f64(&[a.into(), b.into()]), expected, "{a} and {b}");
            }
        }
    }
}
