//! The functions that a backend may compute in its own way.

/// What a profile can state the accuracy of.
///
/// For a primitive, the accuracy replaces correct rounding. For a composite, such as `Sigmoid`,
/// it is added to what the composite's formula can lose.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug)]
#[cfg_attr(
    feature = "files",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
#[non_exhaustive]
pub enum Function {
    /// A division, or a reciprocal.
    Divide,
    /// √x.
    Sqrt,
    /// eˣ.
    Exp,
    /// eˣ − 1.
    ExpM1,
    /// ln x.
    Ln,
    /// ln(1 + x).
    Ln1p,
    /// tanh x.
    Tanh,
    /// erf x.
    Erf,
    /// 1 − erf x.
    Erfc,
    /// sin x.
    Sin,
    /// cos x.
    Cos,
    /// σ(x), also as the factor of x in SiLU and in GELU's tanh form.
    Sigmoid,
    /// σ′(x), which backends take as σ (1 − σ).
    SigmoidSlope,
    /// tanh′ x, which backends take as 1 − tanh².
    TanhSlope,
    /// ln(1 + eˣ).
    Softplus,
    /// Φ(x), the factor of x in GELU, which backends take as (1 + erf)/2.
    NormalCdf,
    /// The binary cross-entropy of a logit. The absolute term is relative to the logit.
    BinaryCrossEntropy,
    /// Softmax.
    Softmax,
    /// Its logarithm, and cross-entropy.
    LogSoftmax,
    /// Their gradients, and binary cross-entropy's. The absolute term is relative to the cotangent.
    LogSoftmaxSlope,
    /// (x − mean) / deviation, in a layer, RMS or batch norm.
    Normalisation,
    /// g·σ′(x), whose factors backends multiply one at a time.
    SigmoidGradient,
    /// atan x.
    Atan,
}
