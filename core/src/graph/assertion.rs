//! Every range that a layer or an operator asserts of one of its nodes, with the reason.
//!
//! Enclosures take these ranges on trust, so they are part of the rules. Each entry names one
//! expression, and holds for all its defined values, whatever the free variables are. An x may be
//! ±∞, as a mask is. An expression that is then undefined, such as ∞ − ∞, stays so: a range never
//! makes it defined.
//!
//! An `EXACT` range holds the exact value. A `CONFINED` one holds the computed value too. That needs
//! only that rounding is monotone and keeps 0 and ±1, that a computed exp is not negative and a
//! computed expm1 not below −1, that both are exact at 0, and that a built-in does not read one value
//! both rounded and not. Every profile excludes backends that break the last three.

use crate::numbers::ball::Known;

const INF: f64 = f64::INFINITY;
const EXACT: bool = false;
const CONFINED: bool = true;

macro_rules! table {
    ($($(#[$reason:meta])+ $name:ident: $kind:ident [$low:expr, $high:expr],)*) => {
        /// An expression whose range is asserted.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub(crate) enum Assertion {
            $($(#[$reason])+ $name,)*
        }

        impl Assertion {
            #[cfg(test)]
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The interval, which includes its ends.
            pub const fn range(self) -> Known {
                [$(Known { low: $low, high: $high }),*][self as usize]
            }

            /// Whether computed values stay in the range too.
            pub const fn is_confined(self) -> bool {
                [$($kind),*][self as usize]
            }
        }
    };
}

table! {
    /// |x|·(−2), in tanh's slope. One factor is at least 0 and the other is negative, and rounding
    /// changes no sign.
    TanhExponent: CONFINED [-INF, 0.0],

    /// x·(x·(−½)), in GELU's slope. The factors never have the same sign, rounded or not.
    BellExponent: CONFINED [-INF, 0.0],

    /// sᵢ = xᵢ − maxⱼ xⱼ, which the next entries start from. No element exceeds the maximum, which
    /// is one of the same numbers and so needs no rounding. A masked xᵢ = −∞ gives −∞. If the maximum
    /// is finite, some sₖ is exactly 0, computed too. If it is ±∞, some sₖ is undefined, and so is
    /// each sum that reads it.
    BelowPeak: CONFINED [-INF, 0.0],

    /// T = Σ exp sᵢ, in softmax, its logarithm and a log-sum-exp. The term k is 1, and none is
    /// negative: a masked one is 0. In any order, each partial sum that has the term k is at least 1,
    /// and so is its rounding.
    TotalOfPowers: CONFINED [1.0, INF],

    /// exp sᵢ / T. The numerator is one of T's terms, none of which is negative. A masked element
    /// gives 0.
    Softmax: EXACT [0.0, 1.0],

    /// sᵢ − L, where L is ln T if T > 5/4, and otherwise ln(1 + R) for the sum R of the terms of T
    /// that are at most ½. T ≥ 1 and R ≥ 0, so L ≥ 0 ≥ sᵢ. A masked element gives −∞.
    LogSoftmax: EXACT [-INF, 0.0],

    /// o = Σ (sᵢ if i is the label, else 0), in a cross-entropy. No term is positive, so no rounded
    /// sum is. It is −∞ if the label is masked, and 0 in a row whose label is ignored.
    LabelBelowPeak: CONFINED [-INF, 0.0],

    /// E = O + expm1 o, where O = Σ (0 if i is the label, else exp sᵢ). If the label is k, o = 0 and
    /// E = O ≥ 0. Otherwise O has the term k, so O ≥ 1 as for T, and expm1 o ≥ −1, even at −∞. Both
    /// cases hold of the computed numbers, with their own k.
    CrossEntropyExcess: CONFINED [0.0, INF],

    /// O + exp o. Neither is negative. If the label is k then exp o = 1, and otherwise O ≥ 1.
    CrossEntropyTotal: CONFINED [1.0, INF],

    /// ln(1 + E) − o, with E ≥ 0 ≥ o. A masked label gives +∞.
    CrossEntropy: EXACT [0.0, INF],

    /// (1 if x > 0, else d) / (d + 1), where d = exp(−|x|) lies in [0, 1]. So the numerator lies
    /// between 0 and the denominator. At ±∞, d is 0.
    Sigmoid: EXACT [0.0, 1.0],

    /// max(x, 0) + ln(1 + d), with that d. Neither term is negative.
    Softplus: EXACT [0.0, INF],

    /// x / (|x| + 1). The denominator is larger than the numerator's size. It is undefined at ±∞.
    Softsign: EXACT [-1.0, 1.0],

    /// (a − δ/2)·δ if a > δ, else a·(a/2), for a size a ≥ 0. The layer refuses a δ that is not
    /// positive, so no factor is negative.
    Huber: EXACT [0.0, INF],

    /// m² + c in asinh, where m = min(|x|, 64) and c = 1 / max(|x|/64, 1)². Up to |x| = 64, c is 1.
    /// From there on m² is 4096, and c ≥ 0.
    AsinhRadicand: EXACT [1.0, INF],

    /// m² + (c − 1), which is the last entry less 1.
    AsinhExcess: EXACT [0.0, INF],

    /// Σ xᵢ²/n − (Σ xᵢ/n)², in a group norm. It equals Σ (xᵢ − Σ xⱼ/n)²/n. Its computed value can be
    /// negative. An infinite element leaves it undefined.
    VarianceInOnePass: EXACT [0.0, INF],
}
