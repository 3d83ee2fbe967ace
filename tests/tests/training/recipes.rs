//! Loss scaling, accumulation, Muon and averages: against PyTorch, against exact training, and
//! across checkpoints. `oracles/pytorch/make_recipe_fixtures.py` mirrors the table.

use std::ops::Range;
use std::sync::LazyLock;

use ndarray::{ArrayD, Axis};
use ulpine::float::BinaryFormat;
use ulpine::formats::{F16, Mixed};
use ulpine::optim::{DynamicScaling, MuonRate};
use ulpine::prelude::*;
use ulpine::{Result, Scalar, Status};
use ulpine_tests::audit::Audit;
use ulpine_tests::network::AnyRule;
use ulpine_tests::stored::{Arrays, read_arrays};
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::files::file_of;
use crate::net::{Example, Net, any, batch, snapshot};

pub static FIXTURE: LazyLock<Arrays> =
    LazyLock::new(|| read_arrays(include_bytes!("../../fixtures/recipes.safetensors")));

const BATCHES: usize = 12;

/// Each name, with its batches for a step and whether it scales the loss.
const RECIPES: [(&str, usize, bool); 8] = [
    ("static", 1, true),
    ("dynamic", 1, true),
    ("accumulated", 3, false),
    ("unfinished", 5, false),
    ("ema", 1, false),
    ("muon", 1, false),
    ("muon_plain", 1, false),
    ("everything", 2, true),
];

fn optimizer(recipe: &str) -> Result<Optimizer<AnyRule>> {
    let plain = Optimizer::new(any(AdamW { rate: 0.05, weight_decay: 0.1, ..AdamW::default() }))?;
    let with_muon = |muon: Muon| {
        (plain.clone().with_group(&["features.weight", "mix.weight"], Muon { rate: 0.02, ..muon }))?
            .with_group(&["out"], Momentum { rate: 0.05, ..Momentum::default() })
    };
    let (wide, clipping) = (Muon { ns_format: None, ..Muon::default() }, Clipping::Norm(0.1));
    let eager =
        DynamicScaling { init_scale: 1_048_576.0, growth_interval: 2, ..Default::default() };
    match recipe {
        "static" => plain.with_loss_scaling(LossScaling::Static(1024.0))?.with_clipping(clipping),
        "dynamic" => plain.with_loss_scaling(LossScaling::Dynamic(eager)),
        "accumulated" => plain.with_accumulation(3)?.with_clipping(clipping),
        "unfinished" => plain.with_accumulation(5),
        "ema" => plain.with_ema(0.9),
        "muon" => with_muon(Muon::default()),
        "muon_plain" => {
            with_muon(Muon { nesterov: false, adjust_rate: MuonRate::SpectralUnclamped, ..wide })
        }
        _ => with_muon(Muon { adjust_rate: MuonRate::MatchRmsAdamW, ..wide })?
            .with_accumulation(2)?
            .with_loss_scaling(LossScaling::Dynamic(eager))?
            .with_clipping(clipping)?
            .with_ema(0.9),
    }
}

pub fn examples(range: Range<usize>) -> Vec<Example> {
    let example = |at| (Approx::new(&FIXTURE["inputs"].index_axis(Axis(0), at)), batch(0).1);
    range.map(example).collect()
}

type Loss = fn(Tensor![Batch; 3], Indices![Batch]) -> Tensor<()>;

/// Where the loss is scaled, its gradient passes through f16, and so can overflow in any scalar.
fn loss(is_scaled: bool) -> Loss {
    if is_scaled {
        |y, labels| cross_entropy(y.cast(BinaryFormat::F16), labels)
    } else {
        cross_entropy
    }
}

#[track_caller]
pub fn assert_close(ours: &ArrayD<f64>, key: &str) {
    let theirs = FIXTURE.get(key).unwrap_or_else(|| panic!("PyTorch has no `{key}`"));
    assert_eq!(ours.shape(), theirs.shape(), "{key}");
    let scale = theirs.fold(0.0, |largest, x| x.abs().max(largest));
    let close = (ours - theirs).iter().all(|gap| gap.abs() <= 1e-9 * scale);
    assert!(close, "`{key}` is {ours}, and PyTorch's is {theirs}");
}

#[test]
fn every_recipe_agrees_with_pytorch_batch_by_batch_and_in_one_run() -> Result<()> {
    for (recipe, batches, is_scaled) in RECIPES {
        let (mut net, mut optimizer, mut history) = (Net::start(), optimizer(recipe)?, vec![]);
        let (thaw, mut thawed) = (2 * batches, None);
        net.spatial.freeze();
        for (at, example) in examples(0..BATCHES).iter().enumerate() {
            if at == thaw {
                net.unfreeze();
                thawed = Some((net.clone(), optimizer.clone()));
            }
            let before = optimizer.updates();
            let progress = net.step::<f64>(example, loss(is_scaled), &mut optimizer)?;
            assert_eq!(optimizer.updates() - before, u64::from(progress.updated));
            history.push([progress.loss, optimizer.loss_scale(), optimizer.updates() as f64]);
        }
        let theirs = &FIXTURE[&format!("{recipe}/history")];
        for (ours, theirs) in history.iter().flatten().zip(theirs) {
            assert!((ours - theirs).abs() <= 1e-9 * theirs, "{recipe}: {history:?}");
        }

        let (mut other, mut bounded) = thawed.unwrap();
        let rest = examples(thaw..BATCHES);
        let run = other.bound_steps::<f64>(Bound::Running, &rest, loss(is_scaled), &mut bounded)?;
        assert_eq!(snapshot(&other, &bounded), snapshot(&net, &optimizer), "{recipe}");
        assert_eq!(bounded.loss_scale(), optimizer.loss_scale());
        let prefix = format!("{recipe}/results/");
        for (key, ours) in run.report().tensors() {
            assert_close(&ours.values(), &format!("{prefix}{key}"));
        }
        for key in FIXTURE.keys().filter_map(|key| key.strip_prefix(&prefix)) {
            // The run of "unfinished" is too short for a step.
            assert!(run.report().get(key).is_some() || recipe == "unfinished", "{recipe}: {key}");
        }
        if optimizer.copy_ema_to(&mut net).is_ok() {
            let output = net.predict::<f64>(&examples(0..1)[0].0)?.into_dyn();
            assert_close(&output, &format!("{recipe}/averaged"));
        }
    }
    Ok(())
}

/// Bounds some `batches`, and holds the bounds against training in the reals on those not skipped.
fn audit_run<S: Scalar>(recipe: &str, batches: usize, audit: &mut Audit) -> Result<()> {
    let all = examples(0..batches);
    let bound = |method| {
        Net::start().bound_steps::<S>(method, &all, cross_entropy, &mut optimizer(recipe)?)
    };
    let runs = [bound(BOUNDS[0])?, bound(BOUNDS[1])?];
    let skipped = runs[0].report().skipped();
    assert_eq!(skipped.is_empty(), S::name() == "f32", "{recipe}");
    let (mut exact, mut optimizer) = (Net::start(), optimizer(recipe)?);
    for (_, example) in all.iter().enumerate().filter(|(at, _)| !skipped.contains(at)) {
        exact.step::<Real>(example, cross_entropy, &mut optimizer)?;
    }
    let params = exact.params();
    let params =
        params.iter().filter(|(name, _)| name.ends_with("weight") || name.ends_with("bias"));
    let params = params.map(|(name, x)| (format!("updated/{name}"), x));
    let state = optimizer.state().iter().map(|(name, x)| (format!("updated_state/{name}"), x));
    for (key, exact) in params.chain(state) {
        for run in &runs {
            let ours = run.report().get(&key).unwrap_or_else(|| panic!("{recipe}: no {key}"));
            audit
                .tensor(ours, &exact.values())
                .unwrap_or_else(|why| panic!("{recipe}: {key}: {why}"));
        }
        assert_eq!(runs[0].report().get(&key).unwrap().status(), Status::Tight, "{recipe}: {key}");
    }
    Ok(())
}

#[test]
fn both_bounds_contain_exact_training() -> Result<()> {
    let mut audit = Audit::default();
    for recipe in ["static", "accumulated", "muon", "everything"] {
        audit_run::<f32>(recipe, 4, &mut audit)?;
    }
    audit_run::<Mixed<F16>>("dynamic", 8, &mut audit)?;
    audit.assert_shares(2000, 0.6, 0.45);
    Ok(())
}

#[test]
fn a_healthy_recipe_is_explained_and_raises_no_alarm() -> Result<()> {
    let usual = || Optimizer::new(any(AdamW::default()));
    for (name, mut optimizer) in [
        ("scaled", usual()?.with_loss_scaling(LossScaling::Static(256.0))?.with_ema(0.9)?),
        ("accumulated", usual()?.with_accumulation(2)?),
        ("unfinished", usual()?.with_accumulation(3)?),
        ("stochastic", usual()?.with_stochastic_rounding(BinaryFormat::BF16, 0)),
        ("muon", optimizer("muon")?),
    ] {
        let run = Net::start().bound::<Mixed<F16>>(Bound::Tight, 0..2, &mut optimizer);
        let findings = run.report().findings()?;
        assert!(!findings.iter().any(|own| own.is_alarming), "{name}: {findings}");
        for (key, _) in run.report().tensors().filter(|own| own.0.contains("mix.weight")) {
            run.report().blame(key)?;
        }
        assert!(run.report().to_html().contains("mix<wbr>.weight"), "{name}");
    }
    Ok(())
}

#[test]
fn every_recipe_resumes_after_any_batch() -> Result<()> {
    let all = examples(0..7);
    for (recipe, _, is_scaled) in RECIPES {
        let start =
            || optimizer(recipe).map(|own| own.with_stochastic_rounding(BinaryFormat::TF32, 1));
        let (mut net, mut unbroken) = (Net::start().with_dropout(), start()?);
        let (mut other, mut resumed, file) = (net.clone(), start()?, file_of(b""));
        for example in &all {
            Checkpoint::new(&file).save_training(&other, &resumed)?;
            (other, resumed) = (Net::blank().with_dropout(), start()?);
            Checkpoint::new(&file).load_training(&mut other, &mut resumed)?;
            assert_eq!(
                other.step::<f32>(example, loss(is_scaled), &mut resumed)?,
                net.step::<f32>(example, loss(is_scaled), &mut unbroken)?
            );
            assert_eq!(resumed.loss_scale(), unbroken.loss_scale(), "{recipe}");
            assert_eq!(snapshot(&other, &resumed), snapshot(&net, &unbroken), "{recipe}");
        }
    }
    Ok(())
}

/// A checkpoint of `recipe` after three batches.
fn saved(recipe: &str) -> Result<Vec<u8>> {
    let (mut net, mut optimizer, file) = (Net::start(), optimizer(recipe)?, file_of(b""));
    net.train::<f32>(0..3, &mut optimizer);
    Checkpoint::new(&file).save_training(&net, &optimizer)?;
    Ok(std::fs::read(&file).unwrap())
}

#[test]
fn only_a_checkpoint_with_new_state_has_the_new_format() -> Result<()> {
    for (recipe, format) in [
        ("static", 1),
        ("muon", 1),
        ("accumulated", 1),
        ("unfinished", 2),
        ("dynamic", 2),
        ("ema", 2),
    ] {
        let note = format!(r#""ulpine.format":"{format}""#);
        assert!(String::from_utf8_lossy(&saved(recipe)?).contains(&note), "{recipe}");
    }
    Ok(())
}

#[test]
fn state_that_the_optimizer_cannot_use_is_refused() -> Result<()> {
    let refusal = |bytes: &[u8], recipe| {
        let mut optimizer = optimizer(recipe).unwrap();
        let mut net = Net::blank();
        let file = file_of(bytes);
        let loaded = Checkpoint::new(&file).load_training(&mut net, &mut optimizer);
        loaded.and_then(|()| net.step::<f32>(&batch(0), cross_entropy, &mut optimizer)).unwrap_err()
    };
    assert_mentions(refusal(&saved("ema")?, "static"), &["unused", "param_ema"]);
    assert_mentions(refusal(&saved("unfinished")?, "static"), &["unused", "accumulated_grad"]);
    assert_mentions(refusal(&saved("unfinished")?, "accumulated"), &["3 batches", "every 3"]);
    let (mut bytes, note) = (saved("dynamic")?, br#"loss_scale":""#);
    let at = bytes.windows(note.len()).position(|own| own == note).unwrap();
    bytes[at + note.len()] = b'-';
    assert_mentions(refusal(&bytes, "dynamic"), &["ulpine.loss_scale", "not a positive number"]);
    Ok(())
}

#[test]
fn a_run_keeps_the_error_of_parameters_through_batches_that_do_not_update_them() -> Result<()> {
    let mut optimizer = optimizer("accumulated")?;
    let run = Net::start().bound::<f32>(Bound::Tight, 0..4, &mut optimizer);
    let (curve, error) = (run.report().curve(), run.updated.mix.weight.error());
    assert!(error > 0.0 && curve[2].error >= error && curve[3].error >= error);
    assert_mentions(&run, &["4 batches, step 1 of AdamW", "after batch"]);
    // What a later batch read of an earlier one's gradients is no part of the start.
    let folder = tempfile::tempdir().unwrap();
    run.report().save(&folder)?;
    let keys = crate::files::tensors_of(folder.path().join("tensors.safetensors"));
    assert!(!keys.iter().any(|own| own.0.starts_with("state/") && own.0.contains("accumulated")));
    Ok(())
}

#[test]
fn the_batches_of_one_step_have_their_own_dropout_masks() -> Result<()> {
    let (mut net, mut optimizer) = (Net::start().with_dropout(), optimizer("accumulated")?);
    let mut loss = || net.step::<f32>(&batch(0), cross_entropy, &mut optimizer).map(|own| own.loss);
    assert_ne!(loss()?, loss()?);
    Ok(())
}

#[test]
fn mistakes_are_named() -> Result<()> {
    let step =
        |mut own: Optimizer<Muon>| Net::start().step::<f32>(&batch(0), cross_entropy, &mut own);
    let muon = Optimizer::new(Muon::default())?;
    assert_mentions(
        step(muon.clone()).unwrap_err(),
        &["only matrices", "`features.bias`", "group"],
    );
    assert_mentions(muon.copy_ema_to(&mut Net::start()).unwrap_err(), &["`with_ema`"]);
    let dynamic = |own| muon.clone().with_loss_scaling(LossScaling::Dynamic(own)).err();
    let usual = DynamicScaling::default();
    for (error, name) in [
        (muon.clone().with_accumulation(0).err(), "batches"),
        (muon.clone().with_ema(1.5).err(), "decay"),
        (muon.clone().with_loss_scaling(LossScaling::Static(0.0)).err(), "loss scale"),
        (dynamic(DynamicScaling { init_scale: f64::NAN, ..usual }), "init_scale"),
        (dynamic(DynamicScaling { growth_factor: 1.0, ..usual }), "growth_factor"),
        (dynamic(DynamicScaling { backoff_factor: 1.0, ..usual }), "backoff_factor"),
        (dynamic(DynamicScaling { growth_interval: 0, ..usual }), "growth_interval"),
        (Optimizer::new(Muon { ns_steps: 100, ..Muon::default() }).err(), "ns_steps"),
    ] {
        assert_mentions(error.unwrap(), &[&format!("`{name}`")]);
    }
    Ok(())
}
