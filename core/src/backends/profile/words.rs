//! What a profile leaves out, in plain words.

use super::{Format, Order, Profile, Underflow};

impl Profile {
    /// Why Ulpine's own execution in binary32 is not among this profile's, if it is not.
    ///
    /// A profile includes whatever leaves out some of its roundings, so narrower formats and
    /// separate multiply-adds are no obstacle.
    pub(crate) fn leaves_out_ulpine(&self) -> Option<&'static str> {
        if [self.storage, self.operands, self.accumulator, self.master].contains(&Format::F64) {
            Some("computes in f64")
        } else {
            (self.order == Order::LeftToRight).then_some("adds every sum from left to right")
        }
    }

    /// What a backend must not do, if bounds under this profile are to hold for it.
    pub fn exclusions(&self) -> Vec<&'static str> {
        let (algorithms, is_any) = (self.algorithms, self.order == Order::Any);
        let is_narrow = self.storage.precision() < self.accumulator.precision();
        let all = [
            (true, "Winograd, FFT or Strassen products and convolutions"),
            (true, "a variance taken as the mean of the squares less the square of the mean"),
            (true, "a softmax or a log-softmax whose first step is not to subtract a maximum"),
            (true, "quantized kernels in place of floating-point ones"),
            (
                true,
                "exp, expm1 or sqrt with a result below its range, or exp or expm1 inexact at 0",
            ),
            (true, "any other rewriting of the model's formulas than those that the profile names"),
            (true, "one operation reading the same value both rounded and not"),
            (
                is_narrow && self.stored_parts.is_none(),
                "rounding part of a sum to the tensors' format, as atomic additions and cuBLAS's \
                 reduced-precision reductions do",
            ),
            (
                is_narrow && self.stored_parts.is_some(),
                "rounding more parts of a sum to the tensors' format than the profile allows",
            ),
            (!is_any, "any other order of summation"),
            (self.underflow == Underflow::Gradual, "flushing subnormal numbers to zero"),
            (!algorithms.online_softmax, "online softmax"),
            (algorithms.online_softmax, "an overflow in attention's sums before they are divided"),
            (algorithms.online_softmax, "an online softmax that makes NaN of a leading −∞"),
            (!algorithms.welford, "Welford's mean and variance"),
            (!algorithms.reciprocal, "multiplying by a reciprocal in place of dividing"),
            (
                algorithms.folded_scales,
                "a weight that overflows its format once a scale is folded in",
            ),
            (!algorithms.folded_scales, "folding a scale into the terms of a sum"),
            (
                algorithms.late_scales,
                "a sum that overflows before a late scale, an underflow that such a scale enlarges, or \
                 a narrowing cast that it is moved past",
            ),
            (
                self.stores_steps(),
                "an overflow or underflow in a stored step that Ulpine's formula does not have",
            ),
        ];
        all.into_iter().filter_map(|(applies, words)| applies.then_some(words)).collect()
    }
}
