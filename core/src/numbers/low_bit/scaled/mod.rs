//! Formats whose small floats share a scale.

mod bound;

use super::spacing::{Spacing, binade};
use crate::numbers::Rng;
use crate::numbers::float::{BinaryFormat, power_of_two};

/// Floats of 4 to 8 bits, with one scale for each block of them, which its largest size decides.
///
/// [`Tensor::quantize`](crate::Tensor::quantize) rounds a tensor to one. Blocks lie along the last
/// axis, and the last block of a row may be short. Elements saturate. An infinity or a NaN makes
/// every element that shares a scale with it NaN.
#[derive(Clone, Copy, PartialEq, Debug)]
pub struct ScaledFormat {
    element: Element,
    scale: Scale,
    /// How many elements of a row share a scale, unless the whole tensor does.
    pub(crate) block: Option<usize>,
    pub(crate) seed: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Debug)]
struct Element {
    spacing: Spacing,
    largest: f32,
}

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
enum Scale {
    /// E8M0, which puts the block's largest size in the element's top binade.
    PowerOfTwo,
    /// An f32, which makes that size the largest element.
    Float,
    /// An E4M3 for the block, times an f32 for the tensor. The product is near that same scale.
    TwoLevel,
}

const E4M3: Element = Element::of(BinaryFormat::E4M3);
const E5M2: Element = Element::of(BinaryFormat::E5M2);
const E3M2: Element = Element { spacing: Spacing { fraction_bits: 2, least: -2 }, largest: 28.0 };
const E2M3: Element = Element { spacing: Spacing { fraction_bits: 3, least: 0 }, largest: 7.5 };
const E2M1: Element = Element { spacing: Spacing { fraction_bits: 1, least: 0 }, largest: 6.0 };

/// The exponent of the least E8M0.
const LEAST_POWER: i32 = -127;
/// An f32 scale is never for a smaller size than this, as in torchao.
const LEAST_FOR_FLOAT: f64 = 1e-12;
/// The same for the tensor's scale of two levels. It keeps all scales and their inverses normal.
const LEAST_FOR_TWO_LEVELS: f64 = power_of_two(-100);

impl ScaledFormat {
    /// OCP's MXFP8 with E4M3 elements, in blocks of 32 whose scales are powers of two.
    pub const MXFP8: Self = Self::new(E4M3, Scale::PowerOfTwo, Some(32));
    /// MXFP8 with E5M2 elements.
    pub const MXFP8_E5M2: Self = Self::new(E5M2, Scale::PowerOfTwo, Some(32));
    /// OCP's MXFP6 with E2M3 elements.
    pub const MXFP6_E2M3: Self = Self::new(E2M3, Scale::PowerOfTwo, Some(32));
    /// MXFP6 with E3M2 elements.
    pub const MXFP6_E3M2: Self = Self::new(E3M2, Scale::PowerOfTwo, Some(32));
    /// OCP's MXFP4, whose elements are E2M1.
    pub const MXFP4: Self = Self::new(E2M1, Scale::PowerOfTwo, Some(32));
    /// NVIDIA's NVFP4: E2M1 in blocks of 16, with an E4M3 scale for each and an f32 scale for all.
    pub const NVFP4: Self = Self::new(E2M1, Scale::TwoLevel, Some(16));
    /// E4M3 with one f32 scale for the whole tensor.
    pub const FP8_E4M3: Self = Self::new(E4M3, Scale::Float, None);
    /// E5M2 with one f32 scale for the whole tensor.
    pub const FP8_E5M2: Self = Self::new(E5M2, Scale::Float, None);

    const fn new(element: Element, scale: Scale, block: Option<usize>) -> Self {
        Self { element, scale, block, seed: None }
    }

    /// The same with a scale for every `length` elements of a row.
    #[must_use]
    pub const fn per_block(self, length: usize) -> Self {
        Self { block: Some(length), ..self }
    }

    /// The same with a scale for each row.
    #[must_use]
    pub const fn per_row(self) -> Self {
        self.per_block(usize::MAX)
    }

    /// The same with its elements rounded stochastically, by the random stream that `seed` selects.
    /// Scales are chosen as before.
    #[must_use]
    pub const fn stochastic(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The blocks of a tensor whose rows have this length, in order.
    fn blocks<T>(self, all: &[T], row: usize) -> impl Iterator<Item = &[T]> {
        let (row, block) = self.block.map_or((usize::MAX, usize::MAX), |block| (row, block));
        all.chunks(row).flat_map(move |row| row.chunks(block))
    }

    /// Writes the value that each of `x` has once it is stored. All arithmetic is in f32.
    pub(crate) fn round(self, x: &[f32], row: usize, mut rng: Option<Rng>, out: &mut [f32]) {
        let (Element { spacing, largest }, mut out) = (self.element, out.iter_mut());
        let of_tensor = if self.scale == Scale::TwoLevel { peak(x) } else { Some(0.0) };
        for block in self.blocks(x, row) {
            let peaks = peak(block).zip(of_tensor);
            let [inverse, scale] = peaks.map_or([f32::NAN; 2], |own| self.factors(own));
            for (&x, out) in block.iter().zip(&mut out) {
                let code =
                    spacing.round((x * inverse).clamp(-largest, largest), rng.as_mut()) as f32;
                *out = if self.scale == Scale::Float { code / inverse } else { code * scale };
            }
        }
    }

    /// What a block is multiplied by before it is rounded, and its scale.
    fn factors(self, (of_block, of_tensor): (f32, f32)) -> [f32; 2] {
        let largest = self.element.largest;
        match self.scale {
            Scale::PowerOfTwo => {
                let power = self.power_for(of_block.into());
                [power_of_two(-power) as f32, power_of_two(power) as f32]
            }
            Scale::Float => {
                let inverse =
                    (f64::from(largest) / f64::from(of_block).max(LEAST_FOR_FLOAT)) as f32;
                [inverse, 1.0 / inverse]
            }
            Scale::TwoLevel => {
                let outer = of_tensor.max(LEAST_FOR_TWO_LEVELS as f32) / (E4M3.largest * largest);
                let least = BinaryFormat::E4M3.min_normal() as f32;
                let inner = (of_block / largest / outer).clamp(least, E4M3.largest);
                let inner = BinaryFormat::E4M3.round_f32(inner);
                [1.0 / outer / inner, outer * inner]
            }
        }
    }

    /// The exponent of the E8M0 scale of a block whose largest size is `peak`.
    fn power_for(self, peak: f64) -> i32 {
        (binade(peak) - binade(self.element.largest.into())).max(LEAST_POWER)
    }
}

impl Element {
    const fn of(format: BinaryFormat) -> Self {
        Self { spacing: Spacing::of(format), largest: format.max_finite() as f32 }
    }
}

/// The largest size, if all are finite.
fn peak(x: &[f32]) -> Option<f32> {
    // The encodings of sizes are in their order, with infinity and then NaN at the top.
    let peak = f32::from_bits(x.iter().map(|x| x.abs().to_bits()).max()?);
    peak.is_finite().then_some(peak)
}
