//! Chooses an instruction set at run time, and runs code compiled for it.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// An instruction set that the kernels are compiled for. Every level gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SimdLevel {
    /// Whatever the compilation target guarantees.
    Portable,
    /// x86-64 with AVX2 and FMA.
    Avx2,
    /// x86-64 with AVX-512 F, BW, DQ and VL.
    Avx512,
    /// AArch64 with NEON.
    Neon,
}

/// The error of selecting a [`SimdLevel`] that this CPU lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("this CPU does not support the SIMD level {0:?}")]
pub struct UnavailableSimdLevel(pub SimdLevel);

/// An index into [`SimdLevel::ALL`], out of range until first use. Unsafe code relies on it never
/// naming a level that the CPU lacks.
static CURRENT: AtomicU8 = AtomicU8::new(u8::MAX);

impl SimdLevel {
    const ALL: [Self; 4] = [Self::Portable, Self::Avx2, Self::Avx512, Self::Neon];

    /// The level in use: the fastest available one, unless another was [selected](Self::select).
    #[inline]
    pub fn current() -> Self {
        Self::ALL.get(usize::from(CURRENT.load(Relaxed))).copied().unwrap_or_else(Self::detect)
    }

    /// The levels that this CPU supports, slowest first.
    pub fn available() -> Vec<Self> {
        Self::ALL.into_iter().filter(|level| level.is_available()).collect()
    }

    /// Makes this the current level of the whole process. Work in progress stays correct.
    ///
    /// # Errors
    ///
    /// If this CPU lacks the level. The current one is then kept.
    pub fn select(self) -> Result<(), UnavailableSimdLevel> {
        if !self.is_available() {
            return Err(UnavailableSimdLevel(self));
        }
        CURRENT.store(self as u8, Relaxed);
        Ok(())
    }

    #[cold]
    fn detect() -> Self {
        let fastest = Self::available().pop().unwrap_or(Self::Portable);
        // A level that another thread selected in the meantime wins.
        let _ = CURRENT.compare_exchange(u8::MAX, fastest as u8, Relaxed, Relaxed);
        Self::current()
    }

    fn is_available(self) -> bool {
        match self {
            Self::Portable => true,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                Self::Avx2.is_available()
                    && is_x86_feature_detected!("avx512f")
                    && is_x86_feature_detected!("avx512bw")
                    && is_x86_feature_detected!("avx512dq")
                    && is_x86_feature_detected!("avx512vl")
            }
            Self::Neon => cfg!(all(target_arch = "aarch64", target_feature = "neon")),
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Avx512 => false,
        }
    }
}

/// Runs `f` compiled for the current level, so that its loops use that level's vectors and FMA.
///
/// Only code that is inlined gains: mark the closure, and what it calls, `#[inline(always)]`.
#[inline]
#[allow(unsafe_code)]
pub(crate) fn vectorized<R>(f: impl FnOnce() -> R) -> R {
    // Unoptimised, the copies would be the same scalar code.
    if cfg!(unoptimised) {
        return f();
    }
    match SimdLevel::current() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the current level is one that the CPU supports.
        SimdLevel::Avx2 => unsafe { with_avx2(f) },
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the current level is one that the CPU supports.
        SimdLevel::Avx512 => unsafe { with_avx512(f) },
        // NEON is part of the AArch64 baseline, so it needs no copy of its own.
        _ => f(),
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma")]
pub(super) fn with_avx2<R>(f: impl FnOnce() -> R) -> R {
    f()
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,avx512f,avx512bw,avx512dq,avx512vl")]
pub(super) fn with_avx512<R>(f: impl FnOnce() -> R) -> R {
    f()
}

/// Runs `f` with each available level as the current one, ending on the fastest.
#[cfg(test)]
pub(crate) fn at_each_level(mut f: impl FnMut()) {
    // Tests run in parallel, and the level belongs to the whole process.
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    for level in SimdLevel::available() {
        level.select().unwrap();
        assert_eq!(SimdLevel::current(), level);
        f();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_level_is_refused() {
        let available = SimdLevel::available();
        let missing: Vec<_> = SimdLevel::ALL.iter().filter(|l| !available.contains(l)).collect();
        assert!(!missing.is_empty(), "no CPU has both AVX2 and NEON");
        at_each_level(|| {
            let before = SimdLevel::current();
            for &&level in &missing {
                assert_eq!(level.select(), Err(UnavailableSimdLevel(level)));
                assert_eq!(SimdLevel::current(), before);
            }
        });
    }

    #[test]
    fn every_aarch64_cpu_has_neon() {
        let has_neon = SimdLevel::available().contains(&SimdLevel::Neon);
        assert_eq!(has_neon, cfg!(target_arch = "aarch64"));
    }

    #[test]
    fn vectorized_loops_keep_their_roundings() {
        let formula = |x: f32| x.mul_add(x, 0.1).sqrt() * x + 0.3;
        let inputs: Vec<f32> = (0..1000_u16).map(|i| f32::from(i) / 7.0).collect();
        let expected: Vec<f32> = inputs.iter().map(|&x| std::hint::black_box(formula(x))).collect();
        at_each_level(|| {
            let mut values = inputs.clone();
            vectorized(
                #[inline(always)]
                || values.iter_mut().for_each(|x| *x = formula(*x)),
            );
            assert_eq!(values, expected);
        });
    }
}
