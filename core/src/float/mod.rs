//! Floating-point formats and their arithmetic.
