//! Which format each part of a training step is computed in.

use std::fmt;

use crate::numbers::float::BinaryFormat;

/// The formats of a mixed-precision run, as plain data.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Precision {
    /// Activations and gradients.
    pub(crate) storage: BinaryFormat,
    /// What a matrix product rounds its operands to.
    pub(crate) operands: BinaryFormat,
    /// Sums, matrix products, and the inside of built-ins such as softmax.
    pub(crate) accumulator: BinaryFormat,
    /// Parameters, the optimizer's state and its arithmetic.
    pub(crate) master: BinaryFormat,
}

impl Precision {
    /// Every operation rounds to `format`, each step of a sum too.
    pub const fn uniform(format: BinaryFormat) -> Self {
        Self { storage: format, operands: format, accumulator: format, master: format }
    }

    /// Sums, matrix products and built-ins work in f32, and round once at their end.
    #[must_use]
    pub const fn with_f32_accumulator(self) -> Self {
        Self { accumulator: flushing_like(BinaryFormat::F32, self.accumulator), ..self }
    }

    /// Parameters are kept and updated in f32, and cast where the model uses them.
    #[must_use]
    pub const fn with_f32_master_weights(self) -> Self {
        Self { master: flushing_like(BinaryFormat::F32, self.master), ..self }
    }

    /// Matrix products round their operands to `format`.
    #[must_use]
    pub const fn with_product_operands(self, format: BinaryFormat) -> Self {
        Self { operands: format, ..self }
    }

    /// Every operation reads subnormal operands as 0, and flushes subnormal results to 0.
    #[must_use]
    pub const fn flushing(self) -> Self {
        const fn flush(format: BinaryFormat) -> BinaryFormat {
            format.flushing_results(true).flushing_operands(true)
        }
        Self {
            storage: flush(self.storage),
            operands: flush(self.operands),
            accumulator: flush(self.accumulator),
            master: flush(self.master),
        }
    }

    /// Overflow gives the largest finite number, in each format that is narrower than f32.
    #[must_use]
    pub const fn saturating(self) -> Self {
        const fn saturate(format: BinaryFormat) -> BinaryFormat {
            format.saturating(!format.has_f32_layout())
        }
        Self {
            storage: saturate(self.storage),
            operands: saturate(self.operands),
            accumulator: saturate(self.accumulator),
            master: saturate(self.master),
        }
    }
}

const fn flushing_like(format: BinaryFormat, other: BinaryFormat) -> BinaryFormat {
    format.flushing_results(other.flushes_results()).flushing_operands(other.flushes_operands())
}

/// The storage format, then each part that differs from it.
impl fmt::Display for Precision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.storage)?;
        let parts = [
            ("product operands", self.operands),
            ("accumulator", self.accumulator),
            ("master weights", self.master),
        ];
        for (part, format) in parts.into_iter().filter(|part| part.1 != self.storage) {
            write!(f, "; {part} in {format}")?;
        }
        Ok(())
    }
}
