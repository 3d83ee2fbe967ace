//! What findings say of the known numerical faults, each under its `id` in `fixtures/numerics.json`.

use ndarray::{Array2, array};
use ulpine::FindingKind::*;
use ulpine::float::Quantizer;
use ulpine::formats::{Accumulated, BF16, F16, Mixed};
use ulpine::judge::{Candidate, Verdict};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Pass, Place, Quantity, Result};
use ulpine_tests::case::Case;
use ulpine_tests::formula::{Formula, Trainable, vector};
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::{Function, alarms, backward, descend, forward, the};

fn adam(case: &Case) -> AdamW {
    let (rate, epsilon) = (case.input("lr")[0], case.input("eps")[0]);
    AdamW { rate, epsilon, weight_decay: 0.0, ..AdamW::default() }
}

#[test]
fn ln_square_overflow() -> Result<()> {
    let case = Case::new("ln_square_overflow");
    let normalise: Function = |x, epsilon| {
        let centred = x - x.mean();
        centred / (epsilon + centred.square().mean()).sqrt()
    };
    let report = forward::<f32>(normalise, &case.input("x"), &case.input("eps"))?;
    assert_eq!(report.get("output/prediction").unwrap().magnitude(), 0.0);
    let findings = report.findings()?;
    let overflow = the(&findings, Overflow);
    assert_eq!(alarms(&findings), [Overflow]);
    // The last deviation is 2^63, whose square fits.
    assert_eq!((&*overflow.operation, overflow.count, overflow.is_certain), ("square", 3, true));
    assert_eq!(overflow.affects, ["output/prediction"]);
    assert_mentions(&report, &["Alarming: overflow", "square", "look finite", file!()]);
    Ok(())
}

#[test]
fn cross_entropy_confident() -> Result<()> {
    let case = Case::new("cross_entropy_confident");
    let textbook: Function = |x, label| (x - label).exp().sum().ln().reshape_dyn();
    let report = forward::<f32>(textbook, &case.input("x"), &case.input("x/0"))?;
    // The columns are the largest computed value, the error, its rms, and the share that was lost.
    let table = report.to_string();
    let row = table.lines().find(|line| line.starts_with("| output/prediction")).unwrap();
    assert_eq!(
        Vec::from_iter(row.split('|').map(str::trim))[2..6],
        ["0", "2.07e-9", "2.07e-9", "1.00e0"]
    );
    assert_eq!(the(&report.findings()?, Cancellation).operation, "ln");
    Ok(())
}

#[test]
fn bce_kinks_cancel() -> Result<()> {
    let case = Case::new("bce_kinks_cancel");
    let loss: Function = |z, y| z.relu() - z * y + (-z.abs()).exp().ln_1p();
    let report = backward::<f32>(loss, &case.input("z"), &case.input("y"));
    let findings = report.findings()?;
    assert_eq!(Vec::from_iter(findings.of_kind(Kink).map(|kink| kink.count)), [1, 1]);
    assert_mentions(findings, &["convention", file!()]);
    Ok(())
}

#[test]
fn softplus_overflow() -> Result<()> {
    let x = Case::new("softplus_overflow").input("x");
    let findings = backward::<f32>(|x, b| (1.0 + x.exp()).ln() + b, &x, &[0.0]).findings()?;
    let overflow = the(&findings, Overflow);
    assert_eq!(alarms(&findings), [Overflow]);
    assert_eq!((&*overflow.operation, overflow.count), ("exp", 1));
    assert_eq!(overflow.affects, ["output/prediction", "grad/input/a"]);
    Ok(())
}

#[test]
fn norm_grad_at_zero() -> Result<()> {
    let x = Case::new("norm_grad_at_zero").input("x");
    let squared_norm: Function = |x, _| x.square().sum().sqrt().square().reshape_dyn();
    let findings = backward::<f32>(squared_norm, &x, &[0.0]).findings()?;
    let singular = the(&findings, SingularDerivative);
    assert_eq!(alarms(&findings), [SingularDerivative]);
    assert_eq!((&*singular.operation, singular.count), ("square root", 1));
    assert_eq!(singular.affects, ["grad/input/a"]);
    Ok(())
}

#[test]
fn attention_masked_row() -> Result<()> {
    let x = vector(&Case::new("attention_masked_row").input("x"));
    let attend = Formula::new(|x, mask| {
        let (x, mask) = (x.reshape_dyn::<Tensor![2, 1]>(), mask.reshape_dyn::<Tensor![2, 2]>());
        (x.matmul_transposed(x) + mask).softmax().matmul(x).reshape_dyn()
    });
    let findings = |first_key: f32| {
        let mask = Approx::new(&array![[first_key, f32::NEG_INFINITY], [0.0, 0.0]]);
        attend.context(&(x.clone(), mask))?.bounds::<f32>(Bound::Tight)?.report().findings()
    };
    assert!(findings(0.0)?.is_empty());
    let empty_row = findings(f32::NEG_INFINITY)?;
    let nan = the(&empty_row, NaN);
    assert_eq!((nan.count, nan.element.as_deref()), (2, Some(&[0, 0][..])));
    assert_eq!(nan.place.as_ref().unwrap().within, Some("softmax"));
    Ok(())
}

#[test]
fn adam_f16_eps() -> Result<()> {
    let case = Case::new("adam_f16_eps");
    let run = (&case.input("g")[..], 1);
    let findings = descend::<Accumulated<F16>, 2>([1.0; 2], run, adam(&case))?.findings()?;
    let division = the(&findings, DivisionByZero);
    assert_eq!((division.count, division.place.as_ref().unwrap().pass), (2, Pass::Update));
    assert_eq!(division.affects, ["updated/p"]);
    let underflows = findings.of_kind(Underflow).filter(|finding| finding.is_alarming);
    let mut operations: Vec<&str> = underflows.map(|finding| &*finding.operation).collect();
    operations.sort();
    assert_eq!(operations, ["a constant", "square"], "{findings}");
    assert!(descend::<Mixed<F16>, 2>([1.0; 2], run, adam(&case))?.findings()?.is_empty());
    Ok(())
}

#[derive(Model, Init)]
struct Probe {
    out: Linear<1, 1>,
}

#[forward]
impl Probe {
    fn forward(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        self.out.forward(x)
    }
}

#[test]
fn a_gradient_underflows_in_its_own_layer_and_not_in_the_optimizer() -> Result<()> {
    // The weight's gradient is 1e-8, which f16 rounds to 0.
    let batch = (array![[1e-4_f32]], array![[0.0_f32]]);
    let loss = |y: Tensor![Batch; 1], _: Tensor![Batch; 1]| y.sum() * 1e-4;
    let mut optimizer = Optimizer::new(Sgd::default())?;
    let step = Probe::seeded(0).bound_step::<Mixed<F16>>(&batch, loss, &mut optimizer)?;
    let findings = step.report().findings()?;
    let mut underflows = findings.of_kind(Underflow);
    let underflow = underflows.find(|own| own.affects.iter().any(|key| key == "grad/out.weight"));
    let place = underflow.and_then(|own| own.place.as_ref());
    let is_its_own = |place: &Place| &*place.layer == "out" && place.pass == Pass::Backward;
    assert!(place.is_some_and(is_its_own), "{findings}");

    let layers = step.report().error_by_layer()?;
    assert_eq!(layers.iter().filter(|own| is_its_own(&own.place)).count(), 1, "{layers:?}");
    Ok(())
}

#[test]
fn adam_noise_log_softmax() -> Result<()> {
    let case = Case::new("adam_noise_log_softmax");
    let rate = case.input("lr")[0];
    // PyTorch's backward pass takes softmax as the exponential of the result.
    let gradient: Function = |p, x| p * (1.0 - 3.0 * (x - x.exp().sum().ln()).exp());
    for method in BOUNDS {
        let mut model = Trainable::new([0.0; 3], gradient);
        let step = model.train(method, (&[0.0; 3], 1), &mut Optimizer::new(adam(&case))?)?;
        case.assert_covers("/exact/step_over_lr", &step.updated.p);
        assert!(step.updated.p.error() > 0.8 * rate, "{step}");
        assert!(method == Bound::Running || step.updated.p.error() < rate, "{step}");
        let findings = step.report().findings()?;
        assert_mentions(the(&findings, NoiseGradient), &["`p`", "sign is undetermined"]);
    }
    Ok(())
}

#[derive(Model)]
struct KeyBias {
    bias: Param![1],
    gain: Param![1],
}

#[forward]
impl KeyBias {
    fn forward(&self, qkv: Tensor![3, 3]) -> Tensor![3] {
        let [q, k, v]: [Tensor![1, 1, 3, 1]; 3] =
            [0, 1, 2].map(|row| qkv.slice::<0, 1>(row).reshape_dyn());
        let (k, v) = (k + self.bias.tensor(), v * self.gain.tensor());
        scaled_dot_product_attention(q, k, v, AttentionMask::none()).reshape()
    }
}

#[test]
fn adam_noise_key_bias() -> Result<()> {
    let case = Case::new("adam_noise_key_bias");
    let qkv = ["q", "k", "v"].map(|name| case.input(name)).concat();
    let batch = (Array2::from_shape_vec((3, 3), qkv).unwrap(), array![0.0]);
    let mut model =
        KeyBias { bias: Param::filled(case.input("b")[0] as f32), gain: Param::filled(1.0) };
    let loss = |y: Tensor![3], _: Tensor![1]| y.sum();
    let step = model.bound_step::<f32>(&batch, loss, &mut Optimizer::new(adam(&case))?)?;
    let (report, findings) = (step.report(), step.report().findings()?);
    let noise = the(&findings, NoiseGradient);
    assert_eq!(noise.affects, ["grad/bias", "updated/bias"]);
    assert!(noise.is_certain && findings.len() == 1 && !noise.is_alarming, "{findings}");

    let budget = |limit| [(Quantity::Update, limit)];
    assert_mentions(report.check("", &budget(1e-7)).unwrap_err(), &["`bias`"]);
    assert_eq!(report.check_except("", &budget(1e-7), &["bias"]), Ok(()));
    assert_mentions(report.check_except("", &budget(1e-13), &["bias"]).unwrap_err(), &["`gain`"]);
    Ok(())
}

#[test]
fn bf16_update_lost() -> Result<()> {
    let case = Case::new("bf16_update_lost");
    let (rule, run) = (Sgd { rate: case.input("lr")[0], weight_decay: 0.0 }, (&[1.0][..], 100));
    let report = descend::<Accumulated<BF16>, 1>([1.0], run, rule)?;
    let findings = report.findings()?;
    assert_eq!((the(&findings, LostUpdate).count, alarms(&findings)), (100, vec![LostUpdate]));
    assert_mentions(&report, &["of step", "Alarming: lost update", "in 100 of 100 steps"]);
    assert!(descend::<Mixed<BF16>, 1>([1.0], run, rule)?.findings()?.is_empty());
    Ok(())
}

#[test]
fn weight_decay_lost() -> Result<()> {
    let case = Case::new("weight_decay_lost");
    let (rate, weight_decay) = (case.input("lr")[0], case.input("wd")[0]);
    let rule = AdamW { rate, weight_decay, ..AdamW::default() };
    let findings = descend::<f32, 1>([1.5], (&[0.0], 1000), rule)?.findings()?;
    assert_eq!((the(&findings, LostDecay).count, alarms(&findings)), (1000, vec![LostDecay]));
    assert_mentions(findings, &["weight decay of `p` entirely"]);
    let in_bf16 = descend::<BF16, 1>([1.5], (&[0.0], 3), AdamW::default())?.findings()?;
    assert_mentions(the(&in_bf16, LostDecay), &["entirely"]);
    Ok(())
}

#[test]
fn relu_sign_flip() -> Result<()> {
    let x = Case::new("relu_sign_flip").input("x");
    // The case's unit is the second of three.
    let units: Function = |ab, c| (c + ab.sum()).relu();
    let findings = backward::<f32>(units, &x[..2], &[-2.0, x[2], -3.0]).findings()?;
    let flip = the(&findings, Branch);
    assert_eq!((&*flip.operation, flip.count, flip.element.clone()), ("ReLU", 1, Some(vec![1])));
    assert!(flip.is_certain && flip.is_alarming && flip.affects.contains(&"grad/input/a".into()));
    assert_mentions(flip, &["should be 2.98e-8, and was 0", file!()]);
    Ok(())
}

#[derive(Model)]
struct Quantized(QuantizeDequantize);

#[forward]
impl Quantized {
    fn forward(&self, x: Tensor![1]) -> Tensor![1] {
        self.0.forward(x)
    }
}

#[test]
fn quantizer_reciprocal() -> Result<()> {
    let case = Case::new("quantizer_reciprocal");
    let (x, scale) = (case.input("x")[0], case.input("s")[0]);
    let quantizer = Quantizer::new(scale as f32, 0, -128..=127).unwrap();
    let model = Quantized(QuantizeDequantize::per_tensor(quantizer));
    let is_allowed = |x: f64, code: f64| -> Result<bool> {
        let candidate = Candidate::new().with("output/prediction", &array![code * scale]);
        let judgement = model.context(&array![x])?.judge(&candidate, &Profile::any_order())?;
        Ok(judgement.verdict() != Verdict::Impossible)
    };
    let [divided, multiplied] =
        ["divide", "reciprocal"].map(|how| case.numbers(&format!("/pytorch_f32/{how}"))[0]);
    assert!(is_allowed(x, divided)? && is_allowed(x, multiplied)?);
    let clear_of_the_tie = x - scale / 4096.0;
    assert!(is_allowed(clear_of_the_tie, divided)? && !is_allowed(clear_of_the_tie, multiplied)?);
    Ok(())
}

#[test]
fn int8_pair_saturation() {
    fn integer<const IN: usize>() -> Result<Int8Linear<IN, 1>> {
        let layer = Linear { weight: Param::filled(1.0), bias: Param::filled(0.0) };
        Int8Linear::new(&layer, Quantizer::new(1.0, 0, 0..=255).unwrap())
    }
    // 66,311 products of 255 and 127 are the most that an i32 holds.
    assert!(integer::<66_311>().is_ok());
    assert_mentions(integer::<66_312>().unwrap_err(), &["overflow the i32 accumulator"]);
}
