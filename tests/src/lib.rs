//! What the tests share: random models, awkward values, and the comparison with exact results.

pub mod audit;
pub mod draw;
pub mod formula;
pub mod network;
pub mod operations;
pub mod stored;

/// Evaluates `$body` once for each scalar, which it knows as `$scalar`.
#[macro_export]
macro_rules! for_each_scalar {
    ($scalar:ident => $body:expr) => {
        $crate::for_each_scalar!($scalar => $body;
            ::ulpine::Real, ::ulpine::FP32, ::ulpine::IEEE32Exec, f32, f64)
    };
    ($scalar:ident => $body:expr; $($each:ty),*) => {{
        $({
            type $scalar = $each;
            $body;
        })*
    }};
}

/// Both ways to bound an error.
pub const BOUNDS: [ulpine::Bound; 2] = [ulpine::Bound::Tight, ulpine::Bound::Running];
