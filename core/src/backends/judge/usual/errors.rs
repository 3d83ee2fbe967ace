//! The errors of simulated runs in one tensor.

use crate::backends::judge::doubt::is_mask;
use crate::kernel::vectorized;
use crate::numbers::ball::{larger, smaller};
use crate::numbers::data::{Buffer, Data, update_with};

/// One run's errors over [`Errors::unit`], as the upper halves of f32s. Statistics need no more.
pub(super) type Packed = Buffer<u16>;

pub(super) fn unpacked(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// The errors of some runs.
pub(super) struct Errors {
    /// Errors are measured in this, so that f32 holds them and f64 their squares.
    pub unit: f64,
    /// Those of the first runs, as many as there is `room` for.
    pub kept: Vec<Packed>,
    room: usize,
    /// The sums of the squares in all runs, once some are not kept.
    squares: Option<Buffer<f64>>,
    runs: usize,
    /// Whether a run had a NaN or an infinity that exact arithmetic does not.
    pub has_non_finite: bool,
}

impl Errors {
    pub fn new(room: usize) -> Self {
        Self { unit: 1.0, kept: Vec::new(), room, squares: None, runs: 0, has_non_finite: false }
    }

    /// Takes in the distances of the `values` of a run from `centres`.
    pub fn add(&mut self, centres: &[f64], values: &Data) {
        if self.runs == 0 {
            self.unit = unit_for(centres, values);
        }
        let (errors, has_non_finite) = pack(centres, values, self.unit);
        self.runs += 1;
        self.has_non_finite |= has_non_finite;
        if self.kept.len() < self.room {
            self.kept.push(errors);
        } else {
            let squares = self.squares.get_or_insert_with(|| squares_of(&self.kept, centres.len()));
            add_squares(squares, &errors);
        }
    }

    /// The root mean square of each of the `len` elements.
    pub fn sizes(&self, len: usize) -> Buffer<f64> {
        let share = 1.0 / self.runs as f64;
        let copy = |squares: &Buffer<f64>| Buffer::mapped(squares, |&sum| sum);
        let mut sizes = self.squares.as_ref().map_or_else(|| squares_of(&self.kept, len), copy);
        sizes.iter_mut().for_each(|sum| *sum = (*sum * share).sqrt() * self.unit);
        sizes
    }
}

/// The size of the `centres`, or of a run's `values`: where all cancels, those are far larger.
fn unit_for(centres: &[f64], values: &Data) -> f64 {
    /// The values may be 0 by chance. In this unit, f32 holds any error of an f32 up to 10⁸.
    const LEAST_FOR_F32: f64 = 1e-30;
    let largest = |all: &[f64]| {
        all.iter()
            .map(|&x| if x.is_finite() && !is_mask(x) { x.abs() } else { 0.0 })
            .fold(0.0, larger)
    };
    let least = if matches!(values, Data::F32(_)) { LEAST_FOR_F32 } else { 0.0 };
    let unit = largest(centres).max(largest(&values.rounded::<f64>()));
    if unit.is_normal() { unit.max(least) } else { 1.0 }
}

/// For each of `len` elements, the sum of its squares in the `runs`.
fn squares_of(runs: &[Packed], len: usize) -> Buffer<f64> {
    /// So many sums stay in the cache while every run is added to them.
    const BLOCK: usize = 2048;
    let mut squares = Buffer::scratch(len);
    for (start, sums) in (0..).step_by(BLOCK).zip(squares.chunks_mut(BLOCK)) {
        sums.fill(0.0);
        runs.iter().for_each(|errors| add_squares(sums, &errors[start..]));
    }
    squares
}

fn add_squares(sums: &mut [f64], errors: &[u16]) {
    let square = |error: f64| error * error;
    update_with(sums, errors, |sum, error| sum + square(unpacked(error).into()));
}

/// The distances of `values` from `centres` over `unit`, and whether one of them is not finite.
pub(super) fn pack(centres: &[f64], values: &Data, unit: f64) -> (Packed, bool) {
    match values {
        Data::F32(values) => pack_floats(centres, values, unit),
        other => pack_floats(centres, &other.rounded::<f64>(), unit),
    }
}

fn pack_floats<T: Copy + Into<f64>>(centres: &[f64], values: &[T], unit: f64) -> (Packed, bool) {
    /// A mask's error may be far above the unit.
    const LARGEST: f64 = 1e38;
    let (len, scale) = (centres.len(), 1.0 / unit);
    let mut packed = Packed::scratch(len);
    let (values, out) = (&values[..len], &mut packed[..len]);
    let has_non_finite = vectorized(
        #[inline(always)]
        move || {
            let mut non_finite = 0_u64;
            for at in 0..len {
                let (value, centre) = (values[at].into(), centres[at]);
                let is_finite = (value - centre).abs() < f64::INFINITY;
                let error = if is_finite { (value - centre) * scale } else { 0.0 };
                non_finite |= u64::from(!is_finite & (value != centre));
                let bits = (larger(smaller(error, LARGEST), -LARGEST) as f32).to_bits();
                out[at] = (bits.wrapping_add(1 << 15) >> 16) as u16;
            }
            non_finite != 0
        },
    );
    (packed, has_non_finite)
}
