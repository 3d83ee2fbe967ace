//! The errors of simulated runs in one tensor.

use crate::ball::{larger, smaller};
use crate::data::{Buffer, Data};
use crate::judge::doubt::is_mask;
use crate::kernel::vectorized;

/// One run's errors over [`Errors::unit`], as the upper halves of f32s. Statistics need no more.
pub(super) type Packed = Buffer<u16>;

pub(super) fn unpacked(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// The squared errors of some runs, added up.
pub(super) struct Errors {
    /// Errors are measured in this, so that f32 holds them and f64 their squares.
    pub unit: f64,
    squares: Buffer<f64>,
    runs: usize,
    /// Whether a run had a NaN or an infinity that exact arithmetic does not.
    pub has_non_finite: bool,
}

impl Errors {
    pub fn new(centres: &[f64]) -> Self {
        let sizes =
            centres.iter().map(|&x| if x.is_finite() && !is_mask(x) { x.abs() } else { 0.0 });
        let largest = sizes.fold(0.0, larger);
        let unit = if largest.is_normal() { largest } else { 1.0 };
        Self { unit, squares: Buffer::mapped(centres, |_| 0.0), runs: 0, has_non_finite: false }
    }

    /// Takes in the distances of the `values` of a run from `centres`, and gives them.
    pub fn add(&mut self, centres: &[f64], values: &Data) -> Packed {
        self.runs += 1;
        match values {
            Data::F32(values) => self.add_floats(centres, values),
            other => self.add_floats(centres, &other.rounded::<f64>()),
        }
    }

    fn add_floats<T: Copy + Into<f64>>(&mut self, centres: &[f64], values: &[T]) -> Packed {
        /// A mask's error may be far above the unit.
        const LARGEST: f64 = 1e38;
        let (len, scale) = (centres.len(), 1.0 / self.unit);
        let mut packed = Packed::scratch(len);
        let (squares, values, out) = (&mut self.squares[..len], &values[..len], &mut packed[..len]);
        self.has_non_finite |= vectorized(
            #[inline(always)]
            move || {
                let mut non_finite = 0_u64;
                for at in 0..len {
                    let (value, centre) = (values[at].into(), centres[at]);
                    let is_finite = (value - centre).abs() < f64::INFINITY;
                    let error = if is_finite { (value - centre) * scale } else { 0.0 };
                    non_finite |= u64::from(!is_finite & (value != centre));
                    squares[at] += error * error;
                    let bits = (larger(smaller(error, LARGEST), -LARGEST) as f32).to_bits();
                    out[at] = (bits.wrapping_add(1 << 15) >> 16) as u16;
                }
                non_finite != 0
            },
        );
        packed
    }

    /// Each element's root mean square.
    pub fn sizes(&self) -> Buffer<f64> {
        let (share, unit) = (1.0 / self.runs as f64, self.unit);
        Buffer::mapped(&self.squares, move |sum| (sum * share).sqrt() * unit)
    }
}
