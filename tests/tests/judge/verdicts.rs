use ulpine::judge::{Candidate, Judgement, Verdict};
use ulpine::ndarray::{Array2, array, aview1};
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Quantity, Result, Status};
use ulpine_tests::assert_mentions;
use ulpine_tests::audit::distance;
use ulpine_tests::formula::{Any, Formula, dot, only, vector};

use crate::models::{Chain, Mixed, candidate_of, random};

const OUTPUT: &str = "output/prediction";

fn judge(model: &Chain, x: &Array2<f32>, candidate: &Candidate) -> Judgement {
    model.context(x).unwrap().judge(candidate, &Profile::any_order()).unwrap()
}

fn output(values: &[f64]) -> Candidate {
    Candidate::new().with(OUTPUT, &aview1(values))
}

#[test]
fn true_errors_enclose_the_distance_from_exact_rationals() -> Result<()> {
    // In f64 the 1 is lost, so this takes more precision.
    let input =
        (vector(&[1e30_f32.into(), 1.0, (-1e30_f32).into(), 0.1_f32.into()]), vector(&[3.0; 4]));
    let model = Formula::new(|a, b| dot(a, b).reshape_dyn::<Tensor![1]>().reshape_dyn());
    let judgement = model.context(&input)?.judge(&output(&[3.25]), &Profile::any_order())?;
    let (measured, error) =
        (&judgement.tensors()[0].measured, distance(3.25, &model.exact(&input)[0]));
    assert!(Real::from_f64(measured.error_lower()).compare(&error).unwrap().is_le());
    assert!(Real::from_f64(measured.error()).compare(&error).unwrap().is_ge());
    assert!(measured.status() == Status::Tight && judgement.report().precision() > 53);
    assert!(judgement.tensors()[0].is_out_of_reach());
    assert_mentions(judgement, &["consistent", "out of reach"]);
    Ok(())
}

#[test]
fn honest_executions_of_every_profile_pass() -> Result<()> {
    let model = Chain::seeded(0);
    for (seed, profile) in (100..).zip(Profile::shipped()) {
        let x = random((3, 16), 1.0, seed);
        model.context(&x)?.judge(&model.candidate(&x, &profile, seed), &profile)?.assert_passes();
    }
    Ok(())
}

#[test]
fn a_step_passes_and_its_update_is_judged_given_its_gradients() -> Result<()> {
    let (model, profile) = (Mixed::seeded(0), Profile::any_order());
    let bounds = model.step().bounds::<f32>(Bound::Tight)?;
    let honest = candidate_of(bounds.report());
    let judgement = model.step().judge(&honest, &profile)?;
    judgement.assert_passes();
    // The key bias has the exact gradient 0, and Adam magnifies the noise in it.
    let noise = judgement.get("grad/block.attn.k.bias").unwrap();
    assert!(noise.measured.error_lower() > 0.99 * noise.measured.magnitude());
    for (key, own) in bounds.report().tensors() {
        let measured = &judgement.get(key).unwrap().measured;
        assert!(measured.error_lower() <= own.error() && own.error_lower() <= measured.error());
    }

    let key = "updated/tokens.weight";
    let moved = bounds.updated.tokens.weight.values().mapv(|x| x as f32 + 1e-5);
    let judgement = model.step().judge(&honest.with(key, &moved), &profile)?;
    assert_eq!(judgement.get(key).unwrap().given_inputs.verdict(), Verdict::Impossible);
    assert_eq!(judgement.first_wrong().unwrap().key, key);
    Ok(())
}

#[test]
fn the_first_wrong_operation_is_named_and_later_ones_inherit() {
    let (mut model, x) = (Chain::seeded(1), random((4, 16), 0.1, 1));
    model.first.bias = Param::filled(0.0);
    let mut faulty = model.clone();
    faulty.norm.epsilon = 1e-6;
    let judgement = judge(&model, &x, &faulty.candidate(&x, &Profile::any_order(), 0));
    let culprit = judgement.first_wrong().unwrap();
    assert_eq!((&*culprit.key, culprit.verdict), ("named/normed", Verdict::Impossible));
    assert_eq!((&*culprit.operation, &*culprit.place.layer), ("layer_norm", "norm"));
    assert_eq!(culprit.inputs, ["named/h"]);
    let wrong = |own: &&ulpine::judge::Judged| own.given_inputs.verdict() > Verdict::Consistent;
    assert_eq!(judgement.tensors().iter().filter(wrong).count(), 1);
    assert!(judgement.get(OUTPUT).unwrap().verdict() > Verdict::Consistent);
    assert!(judgement.explained_by().is_none(), "{judgement}");

    let panic =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| judgement.assert_passes()));
    let message = panic.unwrap_err().downcast::<String>().unwrap();
    assert_mentions(
        message,
        &["| named/normed", "inherited", "models.rs", "guarantee", "were 91% smaller"],
    );
}

#[test]
fn narrow_operands_are_caught_and_recognised() {
    let (model, x) = (Chain::seeded(2), random((16, 16), 1.0, 2));
    for profile in [Profile::tf32(), Profile::tf32_nearest(), Profile::bf16()] {
        let all = model.candidate(&x, &profile, 3);
        for candidate in [all.clone().filter(|key| key == OUTPUT), all] {
            let judgement = judge(&model, &x, &candidate);
            assert!(judgement.verdict() > Verdict::Consistent, "{judgement}");
            assert_eq!(judgement.explained_by(), Some(&profile), "{judgement}");
        }
    }
}

#[test]
fn a_saved_tensor_may_have_been_read_unrounded() -> Result<()> {
    // The product 1 + 2^-11 + 2^-24 is saved without its last term, and fused with the difference.
    let input = (vector(&[1.0 + 2_f64.powi(-12)]), vector(&[1.0 + 2_f64.powi(-11)]));
    let model = Formula::new(|a, b| a.square().named("product") - b);
    let fused = output(&[2_f64.powi(-24)]).with("named/product", &input.1.values::<f32>());
    let judgement = model.context(&input)?.judge(&fused, &Profile::any_order())?;
    assert!(judgement.verdict() < Verdict::Impossible, "{judgement}");
    Ok(())
}

#[test]
fn a_relu_may_take_the_other_branch_only_near_its_kink() -> Result<()> {
    let model = Formula::new(|a, b| ((a * a) * a - b).relu());
    let a = f64::from(1.1_f32);
    for (offset, expected) in [(0.0, Verdict::Consistent), (1e-4, Verdict::Impossible)] {
        let input = (vector(&[a]), vector(&[f64::from((a * a * a + offset) as f32)]));
        let backward = model.backward(&input);
        let own = backward.bounds::<f32>(Bound::Tight)?;
        let is_active = model.exact(&input)[0].to_f64() > 0.0;
        let flipped = aview1(&[if is_active { 0_f32 } else { -1.0 }]).to_owned();
        let candidate = output(&[own.output.values()[0]]).with("grad/input/b", &flipped);
        let judgement = backward.judge(&candidate, &Profile::any_order())?;
        assert_eq!(judgement.verdict(), expected, "{judgement}");
    }
    Ok(())
}

#[test]
fn a_nan_is_impossible_only_where_every_execution_is_finite() -> Result<()> {
    let verdict = |function: fn(Any, Any) -> Any, x: f64, y: f64| {
        let model = Formula::new(function);
        let judgement = model.context(&only(&[x]))?.judge(&output(&[y]), &Profile::any_order())?;
        Ok::<_, ulpine::Error>((judgement.verdict(), judgement.passes()))
    };
    assert_eq!(verdict(|x, _| x.exp(), 1.0, f64::NAN)?, (Verdict::Impossible, false));
    assert_eq!(verdict(|x, _| x.exp(), 88.0, f64::INFINITY)?, (Verdict::Impossible, false));
    assert_eq!(verdict(|x, _| x.exp(), 89.0, f64::INFINITY)?, (Verdict::Inconclusive, false));
    assert_eq!(verdict(|x, _| x.sqrt(), -1.0, f64::NAN)?, (Verdict::Inconclusive, false));
    let mask = f64::NEG_INFINITY;
    assert_eq!(verdict(|x, _| x + 1.0, mask, mask)?, (Verdict::Consistent, true));
    assert_eq!(verdict(|x, _| x + 1.0, mask, 0.0)?.0, Verdict::Impossible);
    Ok(())
}

#[test]
fn tolerances_hold_for_every_simulation_and_are_not_slack() -> Result<()> {
    let model = Formula::new(|a, b| (a * b).exp() + a);
    let [a, b] = [0, 1].map(|seed| Approx::new(&random((8, 16), 1.0, seed)));
    let context = model.context(&(a, b))?;
    for profile in Profile::shipped() {
        let tolerance = context.tolerances(&profile)?.output;
        let mut closest = 0_f64;
        for seed in 0..7 {
            let errors = context.simulate(&profile, seed)?.output - &tolerance.expected;
            closest = (errors / &tolerance.within).fold(closest, |most, x| most.max(x.abs()));
        }
        assert!((0.25..=1.0).contains(&closest), "{}: {closest}", profile.name);
    }
    Ok(())
}

#[test]
fn the_saved_folder_has_the_verdicts_and_is_a_candidate_itself() -> Result<()> {
    let (model, x, folder) =
        (Chain::seeded(3), random((2, 16), 1.0, 3), tempfile::tempdir().unwrap());
    let judgement = judge(&model, &x, &model.candidate(&x, &Profile::tf32(), 0));
    judgement.save(&folder)?;
    let saved = std::fs::read(folder.path().join("report.json")).unwrap();
    let saved: serde_json::Value = serde_json::from_slice(&saved).unwrap();
    assert_eq!(saved["tensors"].as_array().unwrap().len(), 4);
    assert_eq!(saved["judgement"]["first_wrong"]["name"], "named/h");
    assert_eq!(saved["judgement"]["tensors"][0]["verdict"], "impossible");
    assert_eq!(saved["judgement"]["explained_by"], "tf32");
    assert_mentions(judgement.report().blame(OUTPUT).unwrap_err(), &["elsewhere"]);
    assert_mentions(judgement.report().findings().unwrap_err(), &["elsewhere"]);
    let again = judge(&model, &x, &Candidate::load(folder.path().join("tensors.safetensors"))?);
    assert_eq!(again.to_json(), judgement.to_json());
    Ok(())
}

#[test]
fn a_changed_profile_does_not_pass_for_the_shipped_one() -> Result<()> {
    let stricter = Profile { name: "any-order".into(), ..Profile::ulpine() };
    let (model, name) = (Formula::new(|a, _| a.exp()), ["`any-order (modified)`"]);
    let context = model.context(&only(&[0.0]))?;
    assert_mentions(context.judge(&output(&[1.0]), &stricter)?, &name);
    assert_mentions(context.bounds_under::<f32>(&stricter)?, &name);
    Ok(())
}

#[test]
fn no_budget_holds_for_a_candidates_nan() -> Result<()> {
    let model = Formula::new(|a, _| a.exp());
    let judgement =
        model.context(&only(&[0.0]))?.judge(&output(&[f64::NAN]), &Profile::ulpine())?;
    let failure = judgement.report().check("", &[(Quantity::Output, f64::INFINITY)]);
    assert_mentions(failure.unwrap_err(), &["`prediction`", "unbounded"]);
    Ok(())
}

/// Hands its indices on, beside the rows that they pick.
#[derive(Model, Init)]
struct Lookup {
    table: Embedding<3, 2>,
}

#[forward]
impl Lookup {
    fn forward(&self, ids: Indices![Seq]) -> (Tensor![Seq; 2], Indices![Seq]) {
        (self.table.forward(ids) * 3.0, ids)
    }
}

#[test]
fn an_integer_output_is_exact_under_every_profile() -> Result<()> {
    let (model, profile) = (Lookup::seeded(0), Profile::any_order());
    let context = model.context(&array![2, 0])?;
    let (rows, ids) = context.simulate(&profile, 0)?.output;
    assert_eq!(ids, array![2.0, 0.0].into_dyn());
    assert_eq!(context.bounds::<f32>(Bound::Tight)?.output.1.error(), 0.0);
    assert_eq!(context.bounds_under::<f32>(&profile)?.output.1.error(), 0.0);
    assert_eq!(context.tolerances(&profile)?.output.1.expected, ids);
    for (ids, verdict) in [([2, 0], Verdict::Consistent), ([2, 1], Verdict::Impossible)] {
        let candidate = Candidate::new()
            .with("output/prediction.0", &rows)
            .with("output/prediction.1", &aview1(&ids));
        assert_eq!(context.judge(&candidate, &profile)?.verdict(), verdict);
    }
    Ok(())
}
