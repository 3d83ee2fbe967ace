//! One program, whichever front end built it.

use ndarray::{aview1, aview2};
use ulpine::certificate::InputBox;
use ulpine::formats::{Accumulated, BF16};
use ulpine::judge::Candidate;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Arithmetic, Error, Key, Limits, Of, Options, Program, Quantity, Result, Role};
use ulpine_tests::assert_mentions;

use crate::text::context;

const TEXT: &str = "in x f32[2,3] {0.1,-0.7,1.3,0.9,0.3,-1.1}; let w f32[3] {0.6,-1.7,0.2};
    let b f32[3] {0.3,0.1,-0.4}; h = Mul x w; s = Add h b; prediction = Tanh s";
const X: [[f32; 3]; 2] = [[0.1, -0.7, 1.3], [0.9, 0.3, -1.1]];
const SEED: [[f32; 3]; 2] = [[0.7, -0.2, 1.1], [-0.3, 0.9, 0.4]];

#[derive(Model)]
struct Scaled {
    w: Param![3],
    b: Param![3],
}

#[forward]
impl Scaled {
    fn forward(&self, x: Tensor![Batch; 3]) -> Tensor![Batch; 3] {
        (x * self.w.tensor() + self.b.tensor()).tanh()
    }
}

fn scaled() -> Result<Scaled> {
    let (w, b) = (aview1(&[0.6_f32, -1.7, 0.2]), aview1(&[0.3_f32, 0.1, -0.4]));
    Ok(Scaled { w: Param::new(&w)?, b: Param::new(&b)? })
}

fn floats(values: &[f32]) -> Approx {
    Approx::new(&aview1(values))
}

fn backward(forward: &Program) -> Result<Program> {
    forward.backward(&[("output/prediction", Approx::new(&aview2(&SEED)))])
}

fn optimizer() -> Result<Optimizer<AdamW>> {
    let mut optimizer = Optimizer::new(AdamW::default())?.with_clipping(Clipping::Norm(0.5))?;
    optimizer.set_updates(3);
    optimizer.set_state("w.exp_avg", floats(&[0.01, -0.2, 0.03]));
    optimizer.set_state("w.exp_avg_sq", floats(&[0.001, 0.02, 0.003]));
    Ok(optimizer)
}

fn keys(program: &Program) -> Vec<&str> {
    program.results().map(|(key, _)| key.as_str()).collect()
}

#[test]
fn an_imported_model_takes_the_same_step_as_one_in_rust() -> Result<()> {
    let imported = backward(&context(TEXT).program()?)?.update(&optimizer()?)?;
    let model = scaled()?;
    let forward = model.context(&aview2(&X))?;
    let mut seeds = forward.seeds();
    seeds.output = Some(Approx::new(&aview2(&SEED)));
    let typed = forward.backward(&seeds)?.descend(&optimizer()?)?;
    assert_eq!(keys(&imported), keys(&typed.program()?));
    assert_eq!(imported.results().count(), 10);

    for bound in [Bound::Tight, Bound::Running] {
        let options = Options { bound: Some(bound), ..Options::default() };
        let (ours, theirs) = (imported.bound(&options)?, typed.bounds::<f32>(bound)?);
        for (key, expected) in theirs.report().tensors() {
            assert_eq!(ours[key].values(), expected.values(), "{key}");
            assert_eq!(ours[key].bounds(), expected.bounds(), "{key}");
        }
        assert!(ours["updated/w"].error() > 0.0);
        assert!(ours.report().check("w", &[(Quantity::Update, 1e-6)]).is_ok(), "{ours}");
    }
    Ok(())
}

#[test]
fn an_imported_step_is_judged_and_certified() -> Result<()> {
    let step = backward(&context(TEXT).program()?)?.update(&Optimizer::new(Sgd::default())?)?;
    let options = Options::default();
    let results = step.run(&options)?;
    let honest = results.iter().fold(Candidate::new(), |all, (key, x)| all.with_stored(key, x));
    step.judge(&honest, &options)?.assert_passes();
    let idle = honest.with_stored("updated/w", &step.stored()["param/w"]);
    assert_eq!(step.judge(&idle, &options)?.first_wrong().unwrap().key, "updated/w");

    let certificate = step.certify(&InputBox::new().range("x", -2.0..=2.0), &options)?;
    step.check(&certificate, &options)?;
    let error = step.bound(&options)?["updated/w"].error_lower();
    assert!((error..1e-6).contains(&certificate.result("updated/w").unwrap().error()));
    Ok(())
}

#[test]
fn options_are_chosen_at_run_time_on_any_thread() -> Result<()> {
    let (imported, program) = (context(TEXT), context(TEXT).program()?);
    let options = Options { arithmetic: Some("BF16".parse()?), ..Options::default() };
    let copy = program.clone();
    let chosen = std::thread::spawn(move || copy.bound(&options)).join().unwrap()?;
    let typed = imported.bounds::<Accumulated<BF16>>(Bound::Tight)?;
    assert_eq!(chosen.to_string(), typed.to_string());
    assert_mentions("f31".parse::<Arithmetic>().unwrap_err(), &["f31", "pure-bf16"]);

    let limits = Some(Limits { memory: 1, ..Limits::default() });
    let refused = program.bound(&Options { limits, ..Options::default() });
    assert!(matches!(refused, Err(Error::Memory { .. })), "{refused:?}");
    let tight = Options { bound: Some(Bound::Tight), ..Options::under(&Profile::any_order()) };
    assert_mentions(program.bound(&tight).unwrap_err(), &["only a running bound takes a profile"]);

    let wide = context("in x f64[1] {2}; y = Sqrt x; out y f64").program()?;
    assert_eq!(wide.run(&Options::default())?["output/y"].values::<f64>()[0], 2_f64.sqrt());
    Ok(())
}

#[test]
fn replacing_a_tensor_is_like_importing_again() -> Result<()> {
    let mut program = context(TEXT).program()?;
    program.replace("param/w", &floats(&[1.5, 0.1, -0.9]))?;
    program.select(|key| key.role() == Role::Output || key.name() == "h");
    let replaced = program.bound(&Options::default())?;
    let again =
        context(&TEXT.replace("0.6,-1.7,0.2", "1.5,0.1,-0.9")).bounds::<f32>(Bound::Tight)?;
    assert_eq!(replaced["output/prediction"].values(), again["output/prediction"].values());
    assert_eq!(replaced["named/h"].values()[[0, 0]], f64::from(0.1_f32 * 1.5));
    Ok(())
}

#[test]
fn what_an_import_relies_on_cannot_be_replaced() -> Result<()> {
    let text = "in x f16[2] {1,2}; in at i64[1] {0}; let n f16[1] {2}; p = Pow x n; y = Gather p at; out y f16";
    let mut program = context(text).program()?;
    let mut refusal = |key, values| program.replace(key, &values).unwrap_err();
    assert_mentions(refusal("param/n", floats(&[3.0])), &["param/n", "import the model again"]);
    assert_mentions(refusal("input/at", Approx::new(&aview1(&[1_i64]))), &["part of the graph"]);
    assert_mentions(refusal("input/x", floats(&[1.0, 0.1])), &["input/x", "cannot hold"]);
    assert_mentions(refusal("input/x", floats(&[1.0])), &["has shape [1]"]);
    assert_mentions(refusal("input/z", floats(&[1.0])), &["has no \"input/z\""]);
    program.replace("input/x", &floats(&[0.5, 3.0]))?;
    assert_eq!(program.run(&Options::default())?["output/y"].values::<f32>()[0], 0.25);

    let mut step = backward(&context(TEXT).program()?)?.update(&optimizer()?)?;
    let negative = step.replace("state/w.exp_avg_sq", &floats(&[0.0, -1.0, 0.0]));
    assert_mentions(negative.unwrap_err(), &["must not be negative"]);
    Ok(())
}

#[test]
fn the_passes_come_once_and_in_order() -> Result<()> {
    let (mut forward, sgd) = (context(TEXT).program()?, Optimizer::new(Sgd::default())?);
    assert_mentions(forward.update(&sgd).err().unwrap(), &["needs a backward pass"]);
    assert_mentions(forward.freeze("v").unwrap_err(), &["matches no parameter"]);
    forward.freeze("b")?;
    let mut step = backward(&forward)?.update(&sgd)?;
    assert_eq!(keys(&step), ["output/prediction", "grad/w", "updated/w"]);
    assert_mentions(step.update(&sgd).err().unwrap(), &["needs a backward pass"]);
    assert_mentions(backward(&step).err().unwrap(), &["backward pass already"]);
    assert_mentions(step.freeze("w").unwrap_err(), &["backward pass already"]);
    Ok(())
}

#[test]
fn a_parameter_may_be_named_like_another_role() -> Result<()> {
    let text = "in a f32[2]; let output/dense f32[2]; let input/x f32[2]; let named/h f32[2];
        y = Sum a output/dense input/x named/h";
    let gradients = context(text).program()?.backward(&[("output/y", floats(&[0.3, -0.7]))])?;
    let step = gradients.update(&Optimizer::new(Sgd::default())?)?;
    let (options, names) = (Options::default(), ["output/dense", "input/x", "named/h"]);
    for role in [Role::Grad(Of::Param), Role::Updated] {
        assert_eq!(Vec::from_iter(step.results().filter_map(|(key, _)| key.name_as(role))), names);
    }
    // Only the gradient of the real input may be left out of a candidate.
    let results = gradients.run(&options)?;
    for (left_out, _) in gradients.results() {
        let kept = results.iter().filter(|(key, _)| *key != left_out);
        let candidate = kept.fold(Candidate::new(), |all, (key, x)| all.with_stored(key, x));
        match gradients.judge(&candidate, &options) {
            Ok(_) => assert_eq!(left_out.as_str(), "grad/input/a"),
            Err(error) => assert_mentions(error, &[left_out, "is missing"]),
        }
    }
    Ok(())
}

#[test]
fn keys_parse_as_they_are_spelled() {
    let of = [Of::Input, Of::Param, Of::Named, Of::Output];
    let plain = [Role::Input, Role::Param, Role::State, Role::Named, Role::Output];
    let later = [Role::Updated, Role::UpdatedState, Role::Clipping, Role::Given, Role::SteadyGiven];
    for role in [&plain[..], &later, &of.map(Role::Seed), &of.map(Role::Grad)].concat() {
        let parsed = Key::from(role.key("a/b.c").as_str());
        assert_eq!((parsed.role(), parsed.name()), (role, "a/b.c"));
    }
    assert_eq!(Role::parse("gradient/x"), (Role::Other, "gradient/x"));
}
