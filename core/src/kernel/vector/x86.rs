//! AVX2 and AVX-512 vectors.

use std::arch::x86_64::*;

use super::{Transpose, Vector, impl_vector};
use crate::kernel::simd_level::{with_avx2, with_avx512};

impl_vector! {
    __m256, f32, with_avx2, _mm256_set1_ps, _mm256_fmadd_ps, _mm256_sqrt_ps,
    add: _mm256_add_ps, sub: _mm256_sub_ps, mul: _mm256_mul_ps, div: _mm256_div_ps,
    min: _mm256_min_ps
}
impl_vector! {
    __m256d, f64, with_avx2, _mm256_set1_pd, _mm256_fmadd_pd, _mm256_sqrt_pd,
    add: _mm256_add_pd, sub: _mm256_sub_pd, mul: _mm256_mul_pd, div: _mm256_div_pd,
    min: _mm256_min_pd
}
impl_vector! {
    __m512, f32, with_avx512, _mm512_set1_ps, _mm512_fmadd_ps, _mm512_sqrt_ps,
    add: _mm512_add_ps, sub: _mm512_sub_ps, mul: _mm512_mul_ps, div: _mm512_div_ps,
    min: _mm512_min_ps
}
impl_vector! {
    __m512d, f64, with_avx512, _mm512_set1_pd, _mm512_fmadd_pd, _mm512_sqrt_pd,
    add: _mm512_add_pd, sub: _mm512_sub_pd, mul: _mm512_mul_pd, div: _mm512_div_pd,
    min: _mm512_min_pd
}

// Shuffles across the two halves of a register are slow, so both transposes let the loads do that
// step: each register gets half of an upper row and half of a lower one.

impl Transpose for __m256 {
    #[inline(always)]
    unsafe fn transpose(from: impl Fn(usize) -> *const f32, to: impl Fn(usize) -> *mut f32) {
        for col in [0, 4] {
            // SAFETY: the caller has checked the CPU, and vouches for 8 elements at each address.
            unsafe {
                let r0 = _mm256_loadu2_m128(from(4).add(col), from(0).add(col));
                let r1 = _mm256_loadu2_m128(from(5).add(col), from(1).add(col));
                let r2 = _mm256_loadu2_m128(from(6).add(col), from(2).add(col));
                let r3 = _mm256_loadu2_m128(from(7).add(col), from(3).add(col));
                let (left01, right01) = (_mm256_unpacklo_ps(r0, r1), _mm256_unpackhi_ps(r0, r1));
                let (left23, right23) = (_mm256_unpacklo_ps(r2, r3), _mm256_unpackhi_ps(r2, r3));
                _mm256_shuffle_ps::<0b01_00_01_00>(left01, left23).store(to(col));
                _mm256_shuffle_ps::<0b11_10_11_10>(left01, left23).store(to(col + 1));
                _mm256_shuffle_ps::<0b01_00_01_00>(right01, right23).store(to(col + 2));
                _mm256_shuffle_ps::<0b11_10_11_10>(right01, right23).store(to(col + 3));
            }
        }
    }
}

impl Transpose for __m256d {
    #[inline(always)]
    unsafe fn transpose(from: impl Fn(usize) -> *const f64, to: impl Fn(usize) -> *mut f64) {
        for col in [0, 2] {
            // SAFETY: the caller has checked the CPU, and vouches for 4 elements at each address.
            unsafe {
                let r0 = _mm256_loadu2_m128d(from(2).add(col), from(0).add(col));
                let r1 = _mm256_loadu2_m128d(from(3).add(col), from(1).add(col));
                _mm256_unpacklo_pd(r0, r1).store(to(col));
                _mm256_unpackhi_pd(r0, r1).store(to(col + 1));
            }
        }
    }
}
