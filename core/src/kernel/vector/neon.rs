//! NEON vectors.

use std::arch::aarch64::*;

use super::{Transpose, Vector, impl_vector};

impl_vector! {
    float32x4_t, f32, with_neon, vdupq_n_f32, |a, b, c| vfmaq_f32(c, a, b), vsqrtq_f32,
    add: vaddq_f32, sub: vsubq_f32, mul: vmulq_f32, div: vdivq_f32, min: vminnmq_f32
}
impl_vector! {
    float64x2_t, f64, with_neon, vdupq_n_f64, |a, b, c| vfmaq_f64(c, a, b), vsqrtq_f64,
    add: vaddq_f64, sub: vsubq_f64, mul: vmulq_f64, div: vdivq_f64, min: vminnmq_f64
}

#[target_feature(enable = "neon")]
fn with_neon(f: impl FnOnce()) {
    f();
}

impl Transpose for float32x4_t {
    #[inline(always)]
    unsafe fn transpose(from: impl Fn(usize) -> *const f32, to: impl Fn(usize) -> *mut f32) {
        // SAFETY: the target has NEON, and the caller vouches for the addresses.
        unsafe {
            let [r0, r1, r2, r3] = [0, 1, 2, 3].map(|row| Self::load(from(row)));
            let (left02, right02) = (vzip1q_f32(r0, r2), vzip2q_f32(r0, r2));
            let (left13, right13) = (vzip1q_f32(r1, r3), vzip2q_f32(r1, r3));
            vzip1q_f32(left02, left13).store(to(0));
            vzip2q_f32(left02, left13).store(to(1));
            vzip1q_f32(right02, right13).store(to(2));
            vzip2q_f32(right02, right13).store(to(3));
        }
    }
}

impl Transpose for float64x2_t {
    #[inline(always)]
    unsafe fn transpose(from: impl Fn(usize) -> *const f64, to: impl Fn(usize) -> *mut f64) {
        // SAFETY: the target has NEON, and the caller vouches for the addresses.
        unsafe {
            let (r0, r1) = (Self::load(from(0)), Self::load(from(1)));
            vzip1q_f64(r0, r1).store(to(0));
            vzip2q_f64(r0, r1).store(to(1));
        }
    }
}
