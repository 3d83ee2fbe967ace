//! Other runtimes: what they may do, ranges and certificates under that, and verdicts on their results.

pub mod certificate;
pub mod judge;
mod operations;
pub mod profile;
pub mod range;
pub mod simulate;

/// These are text and tables, which a failed assertion should show as they print.
macro_rules! debug_as_display {
    ($($type:ty),*) => {$(
        impl std::fmt::Debug for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )*};
}

debug_as_display!(certificate::Certificate, certificate::Checked);
debug_as_display!(certificate::ErrorTrace, judge::Judgement);
