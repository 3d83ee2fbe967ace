//! The bit patterns of a binary format.

use super::{BinaryFormat, power_of_two};

impl BinaryFormat {
    /// The number of bits in an encoding: 19 for [`TF32`](Self::TF32).
    pub const fn width(self) -> u32 {
        self.exponent_bits() + self.precision()
    }

    /// The encoding of `x`, [rounded](Self::round_f32), in the lowest [`width`](Self::width) bits.
    /// A NaN keeps its sign, and its other bits are all ones.
    pub fn encode(self, x: f32) -> u32 {
        let rounded = f64::from(self.round_f32(x).abs());
        let magnitude = if rounded.is_nan() {
            self.sign_bit() - 1
        } else if rounded.is_infinite() {
            self.top_exponent_field()
        } else {
            let binade = (rounded.to_bits() >> 52) as i32 - 1023;
            let last_bit = (binade - self.fraction_bits()).max(self.min_exponent());
            // The mantissa's hidden bit adds one to the exponent field.
            let field = ((last_bit - self.min_exponent()) as u32) << self.fraction_bits();
            field + (rounded * power_of_two(-last_bit)) as u32
        };
        if x.is_sign_negative() { self.sign_bit() | magnitude } else { magnitude }
    }

    /// The number that the lowest [`width`](Self::width) bits encode. No switch applies.
    pub fn decode(self, bits: u32) -> f32 {
        let code = bits & (self.sign_bit() - 1);
        let binades = (code >> self.fraction_bits()).saturating_sub(1);
        let mantissa = code - (binades << self.fraction_bits());
        let number = f64::from(mantissa) * power_of_two(self.min_exponent() + binades as i32);
        let magnitude = if number <= self.max_finite() {
            number as f32
        } else if code == self.top_exponent_field() {
            f32::INFINITY
        } else {
            f32::NAN
        };
        if bits & self.sign_bit() == 0 { magnitude } else { -magnitude }
    }

    const fn sign_bit(self) -> u32 {
        1 << (self.width() - 1)
    }

    const fn top_exponent_field(self) -> u32 {
        self.sign_bit() - (1 << self.fraction_bits())
    }
}
