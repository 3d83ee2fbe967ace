//! Indices that depend on floats. The computed run and the exact one each choose for themselves.

use ndarray::aview1;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use ulpine::certificate::InputBox;
use ulpine::judge::{Candidate, Verdict};
use ulpine::profile::Profile;
use ulpine::{Approx, Bound, Evaluate, Options, Status};
use ulpine_tests::audit::Audit;
use ulpine_tests::{BOUNDS, assert_mentions};

use crate::text::{File, computed, context, listed, with_gradients};

#[test]
fn top_k_is_the_start_of_a_stable_sort() {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    for (length, count) in (1..=19).flat_map(|length| (1..=length).map(move |k| (length, k))) {
        let values = [f32::NEG_INFINITY, -1.0, 0.0, 0.5, 2.0, 3.0, 7.0];
        let x = Vec::from_iter((0..length * 4).map(|_| values[rng.random_range(0..values.len())]));
        let largest = (length + count) % 2;
        let results = context(&format!(
            "in x f32[4,{length}] {}; let k i64[1] {{{count}}}; v,i = TopK x k largest={largest}; out v f32; out i i64",
            listed(&x)
        ));
        let (mut positions, mut values) = (Vec::new(), Vec::new());
        for row in x.chunks(length) {
            let (mut order, sign) = (Vec::from_iter(0..length), [1.0, -1.0][largest]);
            order.sort_by(|&a, &b| (sign * row[a]).partial_cmp(&(sign * row[b])).unwrap());
            positions.extend(order[..count].iter().map(|&at| at as f32));
            values.extend(order[..count].iter().map(|&at| row[at]));
        }
        let bounds = results.bounds::<f32>(Bound::Tight).unwrap();
        for (key, expected) in [("output/i", positions), ("output/v", values)] {
            let found = Vec::from_iter(bounds[key].values().mapv(|x| x as f32));
            assert_eq!((found, bounds[key].error()), (expected, 0.0), "{count} of {x:?}");
        }
    }
}

/// Each reads `i`, which is [3, 2] and runs from −4 to 3.
const READERS: &[&str] = &[
    "let t f32[2,5,2]; y = Gather t i axis=1",
    "let t f32[4,4]; y = GatherElements t i axis=1",
    "let t f32[7,3]; y = GatherElements t i",
    "let t f32[4,5,2]; y = GatherND t i",
    "let t f32[3,4,5]; y = GatherND t i batch_dims=1",
    "let t f32[4,3]; let u f32[3,2]; y = ScatterElements t i u",
    "let t f32[4,4]; let u f32[3,2]; y = ScatterElements t i u axis=1 reduction=add",
    "let t f32[4,2]; let u f32[3,2]; y = ScatterElements t i u reduction=mul",
    "let t f32[4,2]; let u f32[3,2]; y = ScatterElements t i u reduction=min",
    "let t f32[4,4,2]; let u f32[3,2]; y = ScatterND t i u",
    "let t f32[4,4]; let u f32[3]; y = ScatterND t i u reduction=max",
    "let n i64[] {3}; let v f32[2]; y = OneHot i n v axis=1",
];

/// ONNX's own cases test the operators with stored indices.
#[test]
fn a_computed_index_means_what_a_stored_one_does() {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for reader in READERS.iter().flat_map(|own| [own; 6]) {
        let indices = Vec::from_iter((0..6).map(|_| rng.random_range(-4..4).to_string())).join(",");
        let [stored, computed] = [
            format!("let i i64[3,2] {{{indices}}}; {reader}"),
            format!("in x f32[3,2] {{{indices}}}; i = Cast x to=i64; {reader}"),
        ]
        .map(|text| with_gradients(&context(&text)).unwrap().exact().unwrap());
        for (key, expected) in &stored {
            assert_eq!(&computed[key], expected, "{key} of {reader} at {indices}");
        }
    }
}

#[test]
fn an_index_outside_its_axis_has_no_bound() {
    let model = context("in x f32[4] {2,3,-3,-4}; let t f32[3]; i = Cast x to=i64; y = Gather t i");
    let bounds = model.bounds::<f32>(Bound::Tight).unwrap()["output/y"].bounds();
    assert_eq!(Vec::from_iter(bounds), [0.0, f64::INFINITY, 0.0, f64::INFINITY]);
}

/// In f32, 1 + 1e-9 ties with 1, and so the first is chosen. In the reals the second is larger.
const FLIPPED: &str = "in x f32[3] {0,1e-9,-1}; let one f32[] {1}; let t f32[3] {10,30,70};
    let k i64[1] {1}; s = Add x one; v,i = TopK s k; y = Gather t i";

#[test]
fn a_choice_that_rounding_changes_is_a_true_error() {
    let bounds = context(FLIPPED).bounds::<f32>(Bound::Tight).unwrap();
    let y = &bounds["output/y"];
    assert_eq!((y.values().mapv(|x| x as f32).sum(), y.status()), (10.0, Status::Tight));
    assert!((20.0..20.2).contains(&y.error()), "{bounds}");
    assert_mentions(&bounds, &["another branch", "`make_v`"]);
    let running = context(FLIPPED).bounds::<f32>(Bound::Running).unwrap()["output/y"].error();
    assert!((20.0..=61.0).contains(&running), "{running}");
}

#[test]
fn an_open_choice_holds_each_candidate() {
    let mut file = File::new(FLIPPED);
    file.inputs.insert("x".into(), Approx::new(&aview1(&[0_f32; 3])).with_error(0.1).unwrap());
    let error = file.context().unwrap().bounds::<f32>(Bound::Tight).unwrap()["output/y"].error();
    assert!((60.0..200.0).contains(&error), "{error}");
    let everywhere = InputBox::new().range("x", -1.0..=1.0);
    let ranges = context(FLIPPED).ranges(&everywhere, &Profile::any_order()).unwrap();
    assert!((60.0..61.0).contains(&ranges["output/y"].error()), "{ranges}");
}

#[test]
fn equal_irrational_scores_are_still_decided() {
    let model = "in x f32[5] {0.3,0.7,0.3,0.7,0.3}; let t f32[5] {1,2,3,4,5}; let k i64[1] {3};
        s = Softmax x; v,i = TopK s k; y = Gather t i";
    let bounds = context(model).bounds::<f32>(Bound::Tight).unwrap();
    assert_eq!((computed(model), bounds["output/y"].error()), (vec![2.0, 4.0, 1.0], 0.0));
}

#[test]
fn a_narrow_format_does_not_round_an_index() {
    let mut x = [0.0; 1000];
    x[997] = 1.0;
    let model = context(&format!(
        "in x f32[1000] {}; let one i64[] {{1}}; a = ArgMax x; b = Add a one; i = Sub b one; y = Gather x i",
        listed(&x)
    ));
    let options = Options { arithmetic: "bf16".parse().ok(), ..Options::default() };
    assert_eq!(model.bound(&options).unwrap()["output/y"].error(), 0.0);
}

#[test]
fn bounds_hold_where_scores_are_close() {
    let (mut rng, mut audit) = (ChaCha8Rng::seed_from_u64(2), Audit::default());
    for round in 0..40 {
        let x = Vec::from_iter((0..12).map(|_| rng.random_range(-3..4) as f32 * 4e-8));
        let case = format!(
            "in x f32[2,6] {}; let one f32[] {{1}}; let k i64[1] {{{}}}; let t f32[6]; s = Add x one; v,i = TopK s k;
            g = Gather t i; u = Mul g v; y = ScatterElements s i u axis=1 reduction=add",
            listed(&x),
            round % 6 + 1
        );
        let model = with_gradients(&context(&case)).unwrap();
        for method in BOUNDS {
            audit.report(
                model.bounds::<f32>(method).unwrap().report(),
                &model.exact().unwrap(),
                &case,
            );
        }
    }
    audit.assert_shares(2000, 1.0, 0.2);
}

#[test]
fn the_judge_fails_a_choice_that_no_rounding_makes() {
    let model = context(
        "in x f32[4] {0.1,0.9,0.5,0.2}; let t f32[4] {1,2,3,4}; let k i64[1] {2}; s = Softmax x; v,i = TopK s k; y = Gather t i",
    );
    for (y, verdict) in [([2.0_f32, 3.0], Verdict::Consistent), ([2.0, 4.0], Verdict::Impossible)] {
        let candidate = Candidate::new().with("output/y", &aview1(&y));
        assert_eq!(model.judge(&candidate, &Profile::any_order()).unwrap().verdict(), verdict);
    }
}

#[test]
fn simulated_backends_stay_within_the_bounds_of_their_profiles() {
    let model = context(
        "in x f32[2,300]; let k i64[1] {2}; let t f32[901]; let n i64[] {3}; e = Exp x; v,i = TopK e k;
        j = Mul i n; g = Gather t j; u = Mul g v; y = ScatterElements e i u axis=1 reduction=add",
    );
    let exact = model.exact().unwrap().remove("output/y").unwrap();
    for profile in Profile::shipped().iter().filter(|own| own.name != "f64") {
        let bounds = model.bounds_under::<f32>(profile).unwrap()["output/y"].bounds();
        assert!(bounds.iter().all(|bound| bound.is_finite()), "{}", profile.name);
        for seed in 0..3 {
            let found = &model.simulate(profile, seed).unwrap()["output/y"];
            for ((x, exact), bound) in found.iter().zip(&exact).zip(&bounds) {
                assert!((x - exact.to_f64()).abs() <= *bound, "{}", profile.name);
            }
        }
    }
}
