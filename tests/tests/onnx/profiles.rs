//! Operators that other runtimes compute in another way than the importer's expansion.

use ndarray::{ArrayD, aview1};
use ulpine::certificate::InputBox;
use ulpine::float::BinaryFormat;
use ulpine::judge::{Candidate, Verdict};
use ulpine::profile::{Format, Profile};
use ulpine::{Approx, Evaluate, Result};
use ulpine_tests::assert_mentions;

use crate::text::{context, listed, refusal};

/// The round-off bound of `y`, for x between 0 and 1/8.
fn bound(text: &str, profile: &Profile) -> Result<f64> {
    let inputs = InputBox::new().range("x", 0.0..=0.125).cells(1);
    Ok(context(text).ranges(&inputs, profile)?["output/y"].error())
}

/// What adding 0.1 so many times, from left to right, loses.
fn lost_by_a_chain(count: u16) -> f64 {
    let sum: f32 = std::iter::repeat_n(0.1_f32, count.into()).sum();
    (f64::from(sum) - f64::from(0.1_f32) * f64::from(count)).abs()
}

#[test]
fn a_running_sum_and_an_average_may_go_from_left_to_right() -> Result<()> {
    let cases = [
        ("in x f32[256,2]; let at i64[] {0}; y = CumSum x at", lost_by_a_chain(256)),
        ("in x f32[256]; let at i64[] {0}; y = CumSum x at reverse=1", lost_by_a_chain(256)),
        (
            "in x f32[1,1,28,28]; y = AveragePool x kernel_shape=[28,28]",
            lost_by_a_chain(784) / 784.0,
        ),
    ];
    for (text, lost) in cases {
        assert!(
            bound(text, &Profile::ulpine())? < lost && lost < bound(text, &Profile::any_order())?,
            "{text}"
        );
    }
    Ok(())
}

/// In bf16, ones that are added in turn stop at 256.
#[test]
fn sums_that_are_kept_in_their_result_may_stall() {
    let cases = [
        "in x f32[400] {1}; let at i64[] {0}; y = CumSum x at",
        "in x f32[1,1,400] {1}; let w f32[1,1,400] {1}; y = ConvTranspose x w",
        "in x f32[400,1] {-1}; let l i64[400] {0}; y = NegativeLogLikelihoodLoss x l reduction=sum",
    ];
    for text in cases {
        let model = context(text);
        let exact = model.simulate(&Profile::f64(), 0).unwrap()["output/y"].clone();
        let stalled = Candidate::new().with("output/y", &exact.mapv(|y| y.min(256.0) as f32));
        let verdict = |profile| model.judge(&stalled, &profile).unwrap().verdict();
        assert!(verdict(Profile::bf16()) < Verdict::Impossible, "{text}");
        assert_eq!(verdict(Profile::bf16_f32_sums()), Verdict::Impossible, "{text}");
    }
}

/// The range of element `at` of the gradient `key`, for a cotangent of 1 and then `small`s.
fn gradient(text: &str, (key, at): (&str, usize), small: f32, profile: &Profile) -> [f64; 2] {
    let model = context(text);
    let mut cotangent = ArrayD::from_elem(model.cotangent_shape().unwrap(), small);
    *cotangent.first_mut().unwrap() = 1.0;
    let backward = model.backward(&Approx::new(&cotangent)).unwrap();
    let ranges = backward.ranges(&InputBox::new().cells(1), profile).unwrap();
    [ranges[key].lows(), ranges[key].errors()].map(|all| *all.iter().nth(at).unwrap())
}

#[test]
fn a_gradient_may_lose_every_window_after_the_first() {
    let peak = listed(&Vec::from_iter((0..81).map(|at| f32::from(at == 40))));
    let nodes = [
        "y = MaxPool x kernel_shape=[5,5]",
        "y = LpPool x kernel_shape=[5,5] p=1",
        "let w f32[1,1,5,5] {1}; y = Conv x w",
    ];
    for (profile, bits) in [(Profile::any_order(), 24), (Profile::f16(), 11), (Profile::bf16(), 8)]
    {
        let small = 127.0 / 128.0 / (1 << bits) as f32;
        for node in nodes {
            let text = format!("in x f32[1,1,9,9] {peak}; {node}");
            let [low, error] = gradient(&text, ("grad/input/x", 40), small, &profile);
            let share = 24.0 * f64::from(small) / error;
            assert!(
                low <= 1.0 && (0.5..=1.0).contains(&share),
                "{node}, {}: {share}",
                profile.name
            );
        }
    }
}

#[test]
fn a_layer_norm_adds_its_rows_in_place_whatever_the_shape_of_its_parameters() {
    let small = 127.0 / 32_768.0;
    for (x, bias) in [("1,16,2", "2"), ("1,16,2", "1,1,2"), ("2,1,8,2", "1,1,1,2")] {
        let text = format!(
            "in x f32[{x}]; let s f32[{bias}] {{1}}; let b f32[{bias}] {{0}}; y = LayerNormalization x s b"
        );
        let [low, error] = gradient(&text, ("grad/b", 0), small, &Profile::bf16());
        assert!(low <= 1.0 && error >= 15.0 * f64::from(small), "{text}: {error}");
    }
}

#[test]
fn what_runtimes_disagree_on_is_refused_by_name() {
    let nearest = |from, to| {
        format!(
            "in x f32[{from}]; let n i64[1] {{{to}}};
            y = Resize x _ _ n nearest_mode=floor coordinate_transformation_mode=asymmetric"
        )
    };
    for (from, to) in [(4, 12), (7, 13), (14, 7)] {
        assert_eq!(bound(&nearest(from, to), &Profile::any_order()).unwrap(), 0.0);
    }
    // The second element is at 7, and ONNX Runtime takes the one at 6.
    let normalisation = "in x f32[2]; y = MeanVarianceNormalization x axes=[0]";
    for (text, name) in [(&*nearest(14, 2), "Resize"), (normalisation, "MeanVariance")] {
        assert!(bound(text, &Profile::ulpine()).is_ok(), "{text}");
        assert_mentions(bound(text, &Profile::any_order()).unwrap_err(), &["does not cover", name]);
    }
    let sparse = "in x f32[1,1,9]; y = MaxPool x kernel_shape=[1] strides=[5] auto_pad=SAME_UPPER";
    assert_mentions(refusal(sparse), &["`auto_pad`", "padding of -3"]);
}

#[test]
fn a_cast_to_integers_is_certified_within_their_range() {
    let cast = context("in x f32[1]; i = Cast x to=i8; y = Cast i to=f32");
    let up_to = |high| cast.ranges(&InputBox::new().range("x", 0.0..=high), &Profile::any_order());
    assert!(up_to(100.0).is_ok() && up_to(200.0).is_err());
}

/// Asserts that the profile allows `y`, and gives how much of the allowed error it uses.
fn share_used(text: &str, y: &[f32]) -> f64 {
    let context = context(text);
    let y = ArrayD::from_shape_vec(context.cotangent_shape().unwrap(), y.to_vec()).unwrap();
    let judgement = context
        .judge_strictly(&Candidate::new().with("output/y", &y), &Profile::any_order())
        .unwrap();
    assert!(judgement.verdict() < Verdict::Impossible, "{text}\n{judgement}");
    let judged = judgement.get("output/y").unwrap();
    judged.measured.error() / judged.whole.allowed_error
}

#[test]
fn a_running_sum_and_a_range_are_honest_when_added_in_turn() {
    let sums = |start, count| -> Vec<f32> {
        std::iter::successors(Some(start), |sum| Some(sum + 0.1)).take(count).collect()
    };
    share_used("in x f32[2000] {0.1}; let at i64[] {0}; y = CumSum x at", &sums(0.1, 2000));
    let range = "let a f32[] {0.3}; let b f32[] {100.25}; let c f32[] {0.1}; y = Range a b c";
    assert!(share_used(range, &sums(0.3, 1000)) > 0.1);
    share_used(range, &Vec::from_iter((0..1000).map(|i| 0.3 + i as f32 * 0.1)));
}

#[test]
fn a_product_may_go_in_any_order() {
    let text = |x: &[f32]| format!("in x f32[{}] {}; y = ReduceProd x", x.len(), listed(x));
    // Each of the two roundings loses almost all that it may, and in the same direction.
    let x = [1.0 + 0.5_f32.powi(12), 1.0 + 0.5_f32.powi(12), 1.0 + 0.5_f32.powi(13)];
    assert!(share_used(&text(&x), &[x.iter().product()]) > 0.9);
    assert!(share_used(&text(&[f32::from_bits(1), 0.5]), &[0.0]) > 0.9);

    // In pairs these neither underflow nor overflow.
    let judged = |x: [f32; 4]| {
        let y = Candidate::new().with("output/y", &aview1(&[x.iter().product::<f32>()]));
        context(&text(&x)).judge(&y, &Profile::any_order()).unwrap().verdict()
    };
    assert!(judged([1e-30, 1.0, 1e-20, 1e30]) < Verdict::Impossible);
    assert!(judged([1e30, 1.0, 1e20, 1e-30]) < Verdict::Impossible);
}

#[test]
fn a_linear_resize_may_round_its_positions() {
    let x: Vec<f32> = (0..100).map(|i| (i * i % 7) as f32 - 3.0).collect();
    let text = format!(
        "in x f32[100] {}; let n i64[1] {{233}}; y = Resize x _ _ n mode=linear",
        listed(&x)
    );
    let formulas: [fn(f32) -> f32; 2] = [|at| at / (233.0 / 100.0), |at| at * (100.0 / 233.0)];
    for scaled in formulas {
        let element = |i: u8| {
            let position = (scaled(f32::from(i) + 0.5) - 0.5).clamp(0.0, 99.0);
            let (below, past) = (position as usize, position.fract());
            x[below] * (1.0 - past) + x[(below + 1).min(99)] * past
        };
        assert!(share_used(&text, &Vec::from_iter((0..233).map(element))) > 0.03);
    }
}

#[test]
fn a_linear_resize_may_add_eight_corners() {
    let text = |x: f32| {
        format!("in x f32[1,1,1] {{{x:e}}}; let n i64[3] {{1,1,2}}; y = Resize x _ _ n mode=linear")
    };
    // Beyond the ends, ONNX Runtime gives half of the weight to each of two copies.
    let corners = |x: f32| [std::iter::repeat_n(x * 0.125, 8).sum(); 2];
    let most = (1..40).map(|i| 1.0 + i as f32 / 41.0).map(|x| share_used(&text(x), &corners(x)));
    assert!(most.fold(0.0, f64::max) > 0.1);
    let allowed = context(&text(1.0)).bounds_under::<f32>(&Profile::any_order()).unwrap();
    let roundings = allowed["output/y"].error() * 2_f64.powi(24);
    assert!((10.0..14.0).contains(&roundings), "{roundings}");
    let subnormal = f32::from_bits(12);
    assert!(share_used(&text(subnormal), &corners(subnormal)) > 0.7);
}

#[test]
fn a_group_norm_may_take_its_variance_in_one_pass() {
    let x: Vec<f32> = (0..16).map(|i| 100.0 + (i * i % 7) as f32 / 3.1).collect();
    let mean = x.iter().sum::<f32>() / 16.0;
    let variance = x.iter().map(|x| x * x).sum::<f32>() / 16.0 - mean * mean;
    let y: Vec<f32> = x.iter().map(|x| (x - mean) / (variance + 1e-5).sqrt()).collect();
    let text = format!(
        "in x f32[1,1,16] {}; let s f32[1] {{1}}; let b f32[1] {{0}}; y = GroupNormalization x s b num_groups=1",
        listed(&x)
    );
    share_used(&text, &y);
    let own = context(&text).bounds_under::<f32>(&Profile::ulpine()).unwrap();
    assert!(own["output/y"].error() < 2e-4, "{own}");
}

#[test]
fn a_group_norm_is_refused_where_one_pass_gives_nan() {
    let variance = |x: f32| {
        let mean = |x: f32| [x; 16].iter().sum::<f32>() / 16.0;
        mean(x * x) - mean(x) * mean(x)
    };
    assert!((1..1000).any(|i| variance(i as f32 / 100.0) < -1e-5));
    let ranges = |node: &str, high: f64, profile: Profile| {
        let text = format!("in x f32[1,1,16]; let s f32[1] {{1}}; y = {node}");
        context(&text).ranges(&InputBox::new().range("x", 0.0..=high).cells(1), &profile).map(drop)
    };
    let group = "GroupNormalization x s s num_groups=1";
    assert_mentions(ranges(group, 10.0, Profile::any_order()).unwrap_err(), &["NaN", "Group"]);
    ranges(group, 1.0, Profile::any_order()).unwrap();
    ranges(group, 10.0, Profile::ulpine()).unwrap();
    ranges("InstanceNormalization x s s", 10.0, Profile::any_order()).unwrap();
}

#[test]
fn a_batch_norm_may_fold_its_mean_into_its_bias() {
    let x: Vec<f32> = (0..16).map(|i| 1000.0 + i as f32 / 7.0).collect();
    let text = format!(
        "in x f32[16] {}; let s f32[1] {{0.7}}; let b f32[1] {{0}}; let m f32[1] {{1000}};
        let v f32[1] {{1}}; y = BatchNormalization x s b m v epsilon=0.0",
        listed(&x)
    );
    share_used(&text, &Vec::from_iter(x.iter().map(|x| x * 0.7 - 1000.0 * 0.7)));
}

#[test]
fn a_loss_in_f16_may_store_its_logarithms() {
    let half = |x: f64| BinaryFormat::F16.round(x);
    for weight in (0..20).map(|i| half(1.0 + f64::from(i) / 21.0)) {
        let model = context(&format!(
            "in x f16[1,3] {{0}}; let l i64[1] {{0}}; let w f16[3] {{{weight}}}; out y f16;
            y = SoftmaxCrossEntropyLoss x l w reduction=none"
        ));
        let y = aview1(&[half(half(3_f64.ln()) * weight) as f32]).to_owned();
        let judgement = model.judge(&Candidate::new().with("output/y", &y), &Profile::f16());
        assert_eq!(judgement.unwrap().verdict(), Verdict::Consistent);
    }
}

#[test]
fn an_f64_operator_that_is_defined_with_f32_is_judged_so() {
    let model = context("in x f64[1] {0.1}; y = Shrink x lambd=0.0; out y f64");
    assert_eq!((model.format(), model.narrowest_format()), (Format::F64, Format::F32));
    assert_mentions(&model.notes()[0], &["Shrink", "float32"]);
    for y in [0.1, f64::from(0.1_f32)] {
        let candidate = Candidate::new().with("output/y", &aview1(&[y]));
        assert!(model.judge(&candidate, &Profile::any_order()).unwrap().passes());
    }
}

#[test]
fn a_model_that_ends_in_f64_still_needs_a_profile_for_its_f32_part() {
    let mixed = context("in x f32[2]; a = Exp x; b = Cast a to=f64; y = Neg b; out y f64");
    assert_eq!((mixed.format(), mixed.narrowest_format()), (Format::F64, Format::F32));
    assert_eq!(context("in x f64[2]; y = Exp x; out y f64").narrowest_format(), Format::F64);
}

#[test]
fn an_operator_that_no_profile_covers_has_no_covered_gradient() {
    let model = crate::text::with_gradients(&context("in x f32[1,2,3]; y = LRN x size=2")).unwrap();
    for (profile, is_covered) in [(Profile::any_order(), false), (Profile::ulpine(), true)] {
        let bounds = model.bounds_under::<f32>(&profile).unwrap();
        assert_eq!(bounds["grad/input/x"].error().is_finite(), is_covered, "{bounds}");
    }
}
