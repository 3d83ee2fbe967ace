//! The known numerical faults that concern formats, each through a model.

use ndarray::{Array2, aview1};
use ulpine::float::{BinaryFormat, Quantizer};
use ulpine::formats::*;
use ulpine::optim::Contract;
use ulpine::prelude::*;
use ulpine::{Fault, Pass, Result, Scalar};
use ulpine_tests::BOUNDS;
use ulpine_tests::case::Case;
use ulpine_tests::formula::{Any, Trainable, dot, only, vector};

use crate::{Function, Integer, RoundTrip, bound, int8};

/// Takes `steps` steps from the case's `p`, with the constant `gradient`.
fn train<S: Scalar, const N: usize>(
    case: &Case,
    (gradient, steps): (&[f64], usize),
    rule: impl Contract,
    method: Bound,
) -> Result<Step<Trainable<N>>> {
    let start = std::array::from_fn(|i| case.input("p")[i] as f32);
    let (batches, loss) = (vec![only(gradient); steps], |y: Any, _: Any| y.sum());
    let mut model = Trainable::new(start, |p, gradient| p * gradient);
    model.bound_steps::<S>(method, &batches, loss, &mut Optimizer::new(rule)?)
}

#[test]
fn tf32_operands() {
    let case = Case::new("tf32_operands");
    let (a, b) = (case.input("a"), case.input("b"));
    assert_eq!(b, case.input("c"));
    for method in BOUNDS {
        let rounded = bound::<Products<TF32>>(method, |a, b| dot(a, b) - b, &a, &b);
        case.assert_covers("/exact", &rounded);
        assert!(rounded.relative_error() >= 0.25);
        assert_eq!(bound::<f32>(method, |a, b| dot(a, b) - b, &a, &b).error(), 0.0);
    }
}

#[test]
fn bf16_update_lost() -> Result<()> {
    let case = Case::new("bf16_update_lost");
    let (rule, run) = (Sgd { rate: case.input("lr")[0], weight_decay: 0.0 }, (&[1.0][..], 100));
    for method in BOUNDS {
        let lost = train::<Accumulated<BF16>, 1>(&case, run, rule, method)?;
        case.assert_covers("/exact", &lost.updated.p);
        assert_eq!(lost.updated.p.magnitude(), 1.0);
        assert_eq!(lost.updated.p.error_relative_to_step(), Some(f64::INFINITY));

        let kept = train::<Mixed<BF16>, 1>(&case, run, rule, method)?;
        case.assert_covers("/exact", &kept.updated.p);
        assert_eq!(kept.updated.p.error(), 0.0);
    }
    Ok(())
}

#[test]
fn weight_decay_lost() -> Result<()> {
    let case = Case::new("weight_decay_lost");
    let (rate, weight_decay) = (case.input("lr")[0], case.input("wd")[0]);
    let rule = AdamW { rate, weight_decay, ..AdamW::default() };
    let run = train::<BF16, 1>(&case, (&[0.0], 1000), rule, Bound::Tight)?;
    case.assert_covers("/exact", &run.updated.p);
    assert_eq!(run.updated.p.error_relative_to_step(), Some(f64::INFINITY));
    Ok(())
}

#[test]
fn adam_f16_eps() -> Result<()> {
    let case = Case::new("adam_f16_eps");
    let (rate, epsilon, gradient) = (case.input("lr")[0], case.input("eps")[0], case.input("g"));
    let rule = AdamW { rate, epsilon, weight_decay: 0.0, ..AdamW::default() };
    for method in BOUNDS {
        let half = train::<Accumulated<F16>, 2>(&case, (&gradient, 1), rule, method)?;
        let cause = half.updated.p.cause().unwrap();
        assert!(half.report().was_refused());
        assert_eq!(cause.fault, Fault::DivisionByZero);
        assert_eq!(cause.place.as_ref().unwrap().pass, Pass::Update);

        let mixed = train::<Mixed<F16>, 2>(&case, (&gradient, 1), rule, method)?;
        case.assert_covers("/exact", &mixed.updated.p);
        assert!(mixed.updated.p.error() < 1e-7);
    }
    Ok(())
}

#[test]
fn adam_bias_correction() {
    let case = Case::new("adam_bias_correction");
    let written: Function = |zero, _| zero + (1.0 - Constant::from(0.999).powi(2));
    for method in BOUNDS {
        let cancelled = bound::<BF16>(method, |x, _| 1.0 - x.square(), &case.input("beta"), &[0.0]);
        let rounded_once = bound::<BF16>(method, written, &[0.0], &[0.0]);
        case.assert_covers("/exact/beta_as_f32/1", &cancelled);
        case.assert_covers("/exact/beta_as_decimal_0_999/1", &rounded_once);
        assert!(cancelled.magnitude() == 0.0 && rounded_once.relative_error() < 0.004);
    }
}

#[test]
fn flush_to_zero() {
    let case = Case::new("flush_to_zero");
    let x = case.input("x");
    for method in BOUNDS {
        let output = bound::<Flushing<f32>>(method, |a, c| a.square() * c, &x[..1], &x[2..]);
        case.assert_covers("/exact", &output);
        assert_eq!(output.magnitude(), 0.0);
    }
}

#[test]
fn tolerance_below_one_rounding() {
    let case = Case::new("tolerance_below_one_rounding");
    let cast: Function = |x, _| x.cast(BinaryFormat::BF16);
    let [tight, running] =
        BOUNDS.map(|method| bound::<f32>(method, cast, &case.input("x"), &[0.0]));
    case.assert_covers("/exact", &tight);
    case.assert_covers("/exact", &running);
    assert!(tight.error_lower() > 0.05 && running.error() < 0.0626);
}

#[test]
fn rope_bf16_position() {
    let case = Case::new("rope_bf16_position");
    let (position, frequency) = (case.input("pos"), case.input("freq"));
    let angle: Function =
        |position, frequency| (position.cast(BinaryFormat::BF16) * frequency).cos();
    let [tight, running] = BOUNDS.map(|method| bound::<f32>(method, angle, &position, &frequency));
    case.assert_covers("/exact", &tight);
    case.assert_covers("/exact", &running);
    assert!(tight.error_lower() > 1.9);
}

#[test]
fn int8_pair_saturation() -> Result<()> {
    // The third weight makes the scale 1, so that the codes are the case's.
    let weight = Param::new(&ndarray::array![[120.0, 120.0, 127.0]])?;
    let layer = Linear::<3, 1> { weight, bias: Param::filled(0.0) };
    let model =
        Integer { layer: Int8Linear::new(&layer, Quantizer::new(1.0, 0, 0..=255).unwrap())? };
    let x: Array2<f32> = ndarray::array![[250.0, 250.0, 0.0]];
    for method in BOUNDS {
        let output = model.context(&x)?.bounds::<f32>(method)?.output.clone();
        Case::new("int8_pair_saturation").assert_covers("/exact", &output);
        assert_eq!(output.error(), 0.0);
    }
    Ok(())
}

#[test]
fn quantizer_tie_and_quantizer_reciprocal() -> Result<()> {
    for (id, codes) in [("quantizer_tie", "/exact"), ("quantizer_reciprocal", "/exact/code")] {
        let case = Case::new(id);
        let scale = case.input("s")[0];
        let model = RoundTrip::per_tensor(int8(scale as f32));
        for method in BOUNDS {
            let output = model.context(&vector(&case.input("x")))?.bounds::<f32>(method)?;
            assert_eq!(output.output.values() / scale, aview1(&case.numbers(codes)).into_dyn());
            assert!((0.5..0.5001).contains(&(output.output.error() / scale)));
        }
    }
    Ok(())
}
