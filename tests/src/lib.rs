//! What the tests share: random models, awkward values, and the comparison with exact results.

pub mod audit;
pub mod case;
pub mod draw;
pub mod formula;
#[cfg(test)]
mod layering;
pub mod network;
pub mod operations;
pub mod rounding;
pub mod stored;
pub mod trial;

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

/// Asserts that the text of `message` holds each of `parts`.
#[track_caller]
pub fn assert_mentions(message: impl ToString, parts: &[&str]) {
    let message = message.to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{parts:?} are not all in: {message}");
}

/// The Rust blocks of the README and the manual, as doctests.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($name:ident: $path:literal,)*) => {$(
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        readme: "README.md",
        blame: "docs/blame.md",
        bounds: "docs/bounds.md",
        budgets: "docs/budgets.md",
        certificates: "docs/certificates.md",
        checkpoints: "docs/checkpoints.md",
        choosing_a_profile: "docs/choosing-a-profile.md",
        elementary: "docs/elementary.md",
        findings: "docs/findings.md",
        first_bound: "docs/first-bound.md",
        floats: "docs/floats.md",
        formats: "docs/formats.md",
        functions: "docs/functions.md",
        judging: "docs/judging.md",
        models: "docs/models.md",
        onnx: "docs/onnx.md",
        operations: "docs/operations.md",
        programs: "docs/programs.md",
        recipes: "docs/recipes.md",
        scaled_formats: "docs/scaled-formats.md",
        sizes: "docs/sizes.md",
        training: "docs/training.md",
    }
}
