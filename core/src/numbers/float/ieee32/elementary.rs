//! Correctly rounded elementary functions.

use super::IEEE32Exec;
use crate::numbers::elementary::{binary32, for_each_function};

macro_rules! function {
    ($name:ident, $formula:literal) => {
        #[doc = concat!($formula, ", correctly rounded to nearest-even.")]
        pub fn $name(self) -> Self {
            let result = Self::from(binary32::$name(self.into()));
            // Native NaNs differ between CPUs.
            if result.is_nan() { Self::nan_from([self]).value } else { result }
        }
    };
}

/// These are the functions of [`binary32`], which computes in `f64`. They report no flags.
impl IEEE32Exec {
    for_each_function!(function!());
}
