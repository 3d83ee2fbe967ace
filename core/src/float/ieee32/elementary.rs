//! Correctly rounded elementary functions.

use super::IEEE32Exec;
use crate::elementary::binary32;

macro_rules! functions {
    ($($name:ident: $formula:literal,)*) => {$(
        #[doc = concat!($formula, ", correctly rounded to nearest-even.")]
        pub fn $name(self) -> Self {
            let result = Self::from(binary32::$name(self.into()));
            // Native NaNs differ between CPUs.
            if result.is_nan() { Self::nan_from([self]).value } else { result }
        }
    )*};
}

/// These are the functions of [`binary32`], which computes in `f64`. They report no flags.
impl IEEE32Exec {
    functions! {
        exp: "eˣ",
        exp_m1: "eˣ − 1",
        ln: "The natural logarithm",
        ln_1p: "ln(1 + x)",
        tanh: "The hyperbolic tangent",
        erf: "The error function",
        erfc: "1 − erf x",
        sin: "The sine",
        cos: "The cosine",
    }
}
