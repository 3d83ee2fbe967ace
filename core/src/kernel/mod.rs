//! The tuned native path: SIMD dispatch, threads and matrix products.
