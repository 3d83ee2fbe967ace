//! Exact real arithmetic.
