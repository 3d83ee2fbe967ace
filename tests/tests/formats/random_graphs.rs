//! Random programs on awkward values, in every format and under both bounds, against `Real`.

use ulpine::float::{BinaryFormat, Quantizer};
use ulpine::formats::*;
use ulpine::prelude::*;
use ulpine_tests::operations::{OPERATIONS, Operation};
use ulpine_tests::trial::{DECLARED, STORED, Stage, Suite, bound, seeds};

use crate::{E3M4, FlushingOperands, FlushingResults, OWN, int8};

/// The built-ins, and the operations that only matter in small formats.
const MORE: &[Operation] = &[
    ("sigmoid", |_, a, _| a.sigmoid()),
    ("silu", |_, a, _| a.silu()),
    ("softplus", |_, a, _| a.softplus()),
    ("gelu", |_, a, _| a.gelu()),
    ("gelu_tanh", |_, a, _| a.gelu_tanh()),
    ("leaky_relu", |_, a, _| a.leaky_relu(0.1)),
    ("clamp", |_, a, _| a.clamp(-0.5, 1.0)),
    ("softmax", |_, a, _| a.softmax()),
    ("log_softmax", |_, a, _| a.log_softmax()),
    ("l1", |_, a, b| b + l1(a, b)),
    ("huber", |_, a, b| b + huber(a, b, 0.5)),
    ("bce", |_, a, b| b + binary_cross_entropy_with_logits(a, b)),
    ("toward_underflow", |_, a, _| a * 0.001 * 0.01),
    ("toward_overflow", |_, a, _| a * 12.0 * 30.0),
    ("cast_to_bf16", |_, a, _| a.cast(BinaryFormat::BF16)),
    ("cast_to_f32", |_, a, _| a.cast(BinaryFormat::F32)),
    ("cast_to_e4m3", |_, a, _| a.cast(BinaryFormat::E4M3)),
    ("cast_clipping", |_, a, _| a.cast(OWN.saturating(true))),
    ("cast_flushing", |_, a, _| a.cast(OWN.flushing_results(true).flushing_operands(true))),
    ("quantize", |_, a, _| QuantizeDequantize::per_tensor(int8(0.011)).forward(a)),
    ("quantize_per_channel", |_, a, _| {
        let shifted = Quantizer::new(0.3, 2, 0..=15).unwrap();
        QuantizeDequantize::per_channel(&[int8(0.5), shifted, int8(1e-3)], 1).forward(a)
    }),
];

/// What is read or added at computed positions.
const CHOICES: &[Operation] = &[
    ("sort", |_, a, _| a.sort().0),
    ("take", |_, a, b| b.take(a.sort().1)),
    ("scatter_add", |_, a, b| {
        b.take(a.top_k::<2>().1).scatter_add(b.top_k::<2>().1, a.length::<1>())
    }),
    ("rows", |net, a, _| net.weight.tensor().rows(a.argmax())),
    ("experts", |_, a, b| b.through_experts(a.top_k::<2>(), [0.1, -1.0, 3.0], |gain, x| x * gain)),
    ("add", |_, a, b| a + b),
    ("tenth", |_, a, _| a * 0.1),
];

const FORMATS: Suite = Suite {
    operations: &[OPERATIONS, MORE],
    scalars: &[
        bound::<F16>,
        bound::<BF16>,
        bound::<TF32>,
        bound::<E4M3>,
        bound::<E5M2>,
        bound::<E3M4>,
        bound::<Accumulated<BF16>>,
        bound::<Mixed<F16>>,
        bound::<Mixed<Saturating<E4M3>>>,
        bound::<Products<TF32>>,
        bound::<Products<Saturating<E3M4>>>,
        bound::<Saturating<E3M4>>,
        bound::<Saturating<Flushing<E5M2>>>,
        bound::<Flushing<f32>>,
        bound::<Flushing<Mixed<F16>>>,
        bound::<FlushingResults>,
        bound::<FlushingOperands>,
    ],
};

const WIDE_SCALARS: Suite = Suite {
    operations: &[MORE],
    scalars: &[bound::<Real>, bound::<FP32>, bound::<IEEE32Exec>, bound::<f32>, bound::<f64>],
};

#[test]
fn forward_bounds_hold() {
    FORMATS.audit(Stage::Forward, seeds(301, 150), STORED).assert_shares(30_000, 0.75, 0.25);
    FORMATS.audit(Stage::Forward, seeds(302, 80), DECLARED).assert_shares(30_000, 0.75, 0.25);
}

#[test]
fn gradient_bounds_hold() {
    FORMATS.audit(Stage::Backward, seeds(303, 60), STORED).assert_shares(40_000, 0.75, 0.25);
    FORMATS.audit(Stage::Backward, seeds(304, 30), DECLARED).assert_shares(40_000, 0.75, 0.25);
}

#[test]
fn update_bounds_hold() {
    FORMATS.audit(Stage::Update, seeds(305, 30), STORED).assert_shares(15_000, 0.75, 0.25);
    FORMATS.audit(Stage::Update, seeds(306, 26), DECLARED).assert_shares(25_000, 0.75, 0.25);
}

#[test]
fn bounds_hold_over_several_steps() {
    FORMATS.audit(Stage::Training, seeds(307, 16), STORED).assert_shares(7_000, 0.75, 0.25);
    FORMATS.audit(Stage::Training, seeds(308, 10), DECLARED).assert_shares(7_000, 0.75, 0.25);
}

#[test]
fn built_ins_casts_and_quantizers_are_bounded_in_the_wide_scalars() {
    WIDE_SCALARS.audit(Stage::Backward, seeds(309, 60), STORED).assert_shares(12_000, 0.75, 0.25);
    WIDE_SCALARS.audit(Stage::Backward, seeds(310, 40), DECLARED).assert_shares(15_000, 0.75, 0.25);
}

#[test]
fn choices_are_bounded_where_rounding_changes_them() {
    let suite = Suite {
        operations: &[CHOICES],
        scalars: &[bound::<f32>, bound::<f64>, bound::<BF16>, bound::<E4M3>],
    };
    suite.audit(Stage::Backward, seeds(311, 40), STORED).assert_shares(6_000, 0.7, 0.15);
    suite.audit(Stage::Backward, seeds(312, 25), DECLARED).assert_shares(6_000, 0.7, 0.05);
}
