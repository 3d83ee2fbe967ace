//! A certificate's claims in plain words.
//!
//! The wording is part of the format: the checker writes it again from the other fields, under
//! any rule set, so that a file cannot say more in words than it does in figures.

use super::digest::Digest;
use super::document::{Claim, Document};
use super::source::{Floats, Source};
use crate::backends::profile::{Direction, MultiplyAdd, OperandScope, Order, Profile, Underflow};

/// What rule set 3 left out, and today's rules cover.
const FORMER_EXCLUSION: &str =
    "Not covered: adding a mask of 2^100 or more to a sum that is not finished.";

impl Document {
    /// The claims of an older file, as today's words have them.
    pub(super) fn claims_without_former_exclusion(&self) -> Vec<String> {
        self.claims.iter().filter(|&claim| claim != FORMER_EXCLUSION).cloned().collect()
    }

    pub(super) fn in_words(&self) -> Vec<String> {
        let Self { profile, audit, cells, weights_sha256, .. } = self;
        let mut words = vec![
            "For all the inputs below, on any backend that keeps to the profile, nothing that these \
             results depend on overflows, divides by zero or leaves its domain, \
             and the following holds."
                .into(),
        ];
        words.extend(self.results.iter().map(of_result));
        words.extend(self.sources.iter().map(|source| of_source(source, Floats::of(profile))));
        words.push(format!(
            "Every other parameter, seed and optimizer state is fixed (SHA-256 {weights_sha256})."
        ));
        words.push(of_profile(profile));
        words.extend(of_options(profile));
        words.extend(profile.exclusions().iter().map(|what| format!("Not covered: {what}.")));
        words.push(format!(
            "The backend is trusted for: {}. The policy allows: {}.",
            list(audit.assumptions()),
            list(&audit.allowed.0)
        ));
        words.push(match cells {
            1 => "The box was analysed whole.".into(),
            _ => format!("The box was analysed in {cells} cells."),
        });
        words
    }
}

fn of_result(Claim { key, shape, low, high, error }: &Claim) -> String {
    format!(
        "Each element of {} {shape:?} lies in [{:e}, {:e}], and is within {:e} of its exact value.",
        quoted(key),
        low.0,
        high.0,
        error.0
    )
}

fn of_source(source: &Source, floats: Floats) -> String {
    let Source { key, shape, sha256, .. } = source;
    let (key, float) = (quoted(key), floats.name());
    match source.ends().map(|ends| (&ends.low[..], &ends.high[..])) {
        Some(([low], [high])) => {
            format!("Each element of {key} {shape:?} is any {float} in [{low:?}, {high:?}].")
        }
        Some(_) => format!(
            "Each element of {key} {shape:?} is any {float} in a range of its own (SHA-256 {sha256})."
        ),
        None => format!(
            "{key} {shape:?} is FIXED: nothing is claimed for any other values (SHA-256 {sha256})."
        ),
    }
}

fn of_profile(profile: &Profile) -> String {
    let Profile { name, storage, operands, accumulator, master, .. } = profile;
    let order = match profile.order {
        Order::Ulpine => "Ulpine's order",
        Order::LeftToRight => "order from left to right",
        Order::Any => "any order",
    };
    let products = match profile.multiply_add {
        MultiplyAdd::Fused => "fused",
        MultiplyAdd::Separate => "separate",
        MultiplyAdd::Either => "fused or separate",
    };
    let underflow = match profile.underflow {
        Underflow::Gradual => "gradual underflow",
        Underflow::Flush => "subnormals that may be flushed",
    };
    let [cut, summed] = [profile.operand_rounding, profile.accumulation].map(|how| match how {
        Direction::Nearest => "to nearest",
        Direction::TowardZero => "toward zero",
    });
    let json = serde_json::to_vec(profile).expect("a profile's keys are strings");
    format!(
        "The profile {} has sums in {order}, {products} multiply-adds, {underflow}, {storage} \
         tensors, {operands} operands rounded {cut}, {accumulator} accumulators rounded {summed}, \
         and {master} updates (SHA-256 {}).",
        quoted(name),
        Digest::default().bytes(&json).finish()
    )
}

fn of_options(profile: &Profile) -> impl Iterator<Item = String> {
    let Profile { storage, operands, algorithms, .. } = profile;
    let scope = (profile.operand_scope == OperandScope::ConvolutionsAndAttention).then(|| {
        format!("Only built-in convolutions and attention round their operands to {operands}.")
    });
    let parts = profile.stored_parts.map(|terms| {
        format!(
            "Outside the optimizer, a matrix product, or several that are merged, may be split into \
             one part for each {terms} terms, and each part and each sum of parts may be rounded to \
             {storage}. So may every partial sum of a scatter, of a running sum, of the gradient of \
             a gather or a sliding window, and over a batch in a cross-entropy or in the gradients \
             of a layer or instance norm or a convolution, and over heads or a batch in those of \
             attention."
        )
    });
    let constants = algorithms.stepwise_constants.then(|| {
        "An expression of constants may be rounded after each operation. A power is as accurate as \
         exp, may round its exponent first, and is not negative unless its base is and its \
         exponent is odd."
            .into()
    });
    let windows = (algorithms.whole_windows)
        .then(|| "The gradient of a max pool or a linear resize may add all terms of an element in one sum.".into());
    let scales = algorithms.late_scales.then(|| {
        "A factor of all terms of a sum may be applied to the finished sum, if it is within the same \
         built-in, or is one fixed number before a matrix product."
            .into()
    });
    let steps = profile.stores_steps().then(|| {
        format!(
            "A normalisation's gradient, and a batch or instance norm itself, may start from a mean \
             and a reciprocal deviation in {storage}. A derivative that PyTorch composes of several \
             operations may round to {storage} after each, and so may a power, a product along \
             axes and a log-sum-exp. So may the total in a log-softmax and its logarithm, and each \
             step of a batch or instance norm whose parameters are in {storage}, with a variance about \
             the stored mean."
        )
    });
    [scope, parts, constants, windows, scales, steps].into_iter().flatten()
}

fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "nothing".into() } else { items.join(", ") }
}

/// As JSON quotes it, which unlike `{:?}` does not depend on the compiler's Unicode tables.
fn quoted(name: &str) -> String {
    serde_json::Value::from(name).to_string()
}
