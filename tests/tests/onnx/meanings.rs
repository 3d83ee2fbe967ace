//! What an imported model means in the reals, and what reports say of it.

use ndarray::array;
use ulpine::certificate::InputBox;
use ulpine::onnx::{Dimension, ElementType};
use ulpine::profile::{Format, Profile};
use ulpine::{Approx, Bound, Evaluate, Quantity, Real, Status};
use ulpine_tests::assert_mentions;

use crate::text::{File, computed, context, with_gradients};

fn exact(text: &str) -> Vec<Real> {
    context(text).exact().unwrap().remove("output/y").unwrap().into_iter().collect()
}

fn stored(x: f32) -> Real {
    Real::from_f64(x.into())
}

#[test]
fn ports_are_listed() {
    let model = File::new("in x f16[batch,3]; in w f16[3]; let w f16[3]; y = Less x w; out y bool")
        .load()
        .unwrap();
    let [input] = model.inputs() else { panic!("{model:?}") };
    assert_eq!(input.axes, Some(vec![Dimension::Symbolic("batch".into()), Dimension::Fixed(3)]));
    assert_eq!(input.to_string(), "x: float16 [batch, 3]");
    assert_eq!((model.outputs()[0].element, model.opset()), (ElementType::Bool, 23));
}

#[test]
fn constants_and_attributes_are_the_values_stored() {
    assert_eq!(exact("in x f32[] {-1}; y = LeakyRelu x alpha=0.1"), [stored(-0.1)]);
    assert_eq!(
        exact("in x f32[] {3}; c = Constant value_float=0.1; y = Mul x c"),
        [stored(0.1) * stored(3.0)]
    );
    let y = exact("in x f32[2] {1,-1}; let s f32[2] {1}; y = LayerNormalization x s epsilon=0.1");
    let expected = stored(1.0) / (stored(1.0) + stored(0.1)).sqrt();
    assert!((&y[0] - expected).to_f64().abs() < 1e-60);
}

#[test]
fn constants_that_round_count_as_error() {
    let third = "a = Constant value_float=1.0; b = Constant value_float=3.0; y = Div a b";
    assert_eq!(exact(third), [Real::from(1) / Real::from(3)]);
    let odd = "let n i64[] {16777217}; y = Cast n to=f32";
    assert_eq!((exact(odd), computed(odd)), (vec![Real::from(16_777_217)], vec![16_777_216.0]));
}

#[test]
fn integer_powers_take_negative_bases() {
    for exponent in ["let n f32[] {3}", "let n i64[] {3}", "n = Constant value_float=3.0"] {
        let context = context(&format!("in x f32[2] {{-2,0}}; {exponent}; y = Pow x n"));
        let results =
            context.backward(&Approx::new(&array![1.0, 1.0])).unwrap().runtime::<f32>().unwrap();
        assert_eq!(results["output/y"], array![-8.0, 0.0].into_dyn());
        assert_eq!(results["grad/input/x"], array![12.0, 0.0].into_dyn());
        assert_eq!(
            context.notes().iter().any(|note| note.contains("`n`")),
            exponent.contains("f32")
        );
    }
    let y = computed("in x f32[4] {-2,-2,-2,0}; in n f32[4] {1,2,0.5,0}; y = Pow x n");
    assert!(y[0] == -2.0 && y[1] == 4.0 && y[2].is_nan() && y[3] == 1.0, "{y:?}");
}

#[test]
fn a_pair_of_quantizers_is_the_identity_and_a_lone_one_rounds() {
    let start =
        "in x f32[2] {0.3,99}; let s f32[] {0.25}; let t f32[] {0.5}; q = QuantizeLinear x s";
    for scale in ["let u f32[] {0.25}", "u = Identity s"] {
        let pair = format!("{start}; {scale}; y = DequantizeLinear q u");
        assert_eq!(
            (exact(&pair), computed(&pair)),
            (vec![stored(0.3), stored(99.0)], vec![0.25, 63.75])
        );
    }
    assert_eq!(exact(&format!("{start}; y = DequantizeLinear q t")), [stored(0.5), stored(127.5)]);
}

#[test]
fn each_model_has_its_format() {
    let format = |text| context(text).format();
    assert_eq!(format("in x f32[2]; y = Exp x"), Format::F32);
    assert_eq!(format("in x f64[2]; c = Cast x to=f32; y = Exp c"), Format::F32);
    assert_eq!(format("in x f32[2]; c = Cast x to=f64; e = Exp c; y = Cast e to=f32"), Format::F64);
    assert_eq!(format("in x bf16[2]; y = Exp x; out y bf16"), Format::BF16);
}

#[test]
fn narrow_operators_round_once_each() {
    // 2048 + 1 is a tie in f16, and goes back to 2048.
    let start = "in x f16[3] {2048,1,1}; let one f16[] {1}; out y f16";
    assert_eq!(computed(&format!("{start}; y = ReduceSum x")), [2050.0]);
    assert_eq!(computed(&format!("{start}; a = Add x one; y = Add a one"))[0], 2048.0);
    let mixed = context(
        "in x f32[] {16777216}; let one f32[] {1}; s = Add x one; y = Cast s to=f64; out y f64",
    );
    assert_eq!(mixed.runtime::<f64>().unwrap()["output/y"].sum(), 16_777_216.0);
}

#[test]
fn masks_leave_bounds_tight() {
    let scores = "in x f32[2,3]; in m bool[2,3] {1,0,1,0,0,0}; let zero f32[] {0}; s = Exp x";
    let models = [
        "let low f32[] {-3.4028235e38}; b = Where m zero low; a = Add s b; y = Softmax a",
        // How PyTorch's exporter spells attention. The second row is masked throughout.
        "let low f32[] {-inf}; b = Where m zero low; a = Add s b; p = Softmax a; n = IsNaN p; y = Where n zero p",
    ];
    for (model, last) in models.into_iter().zip([1.0 / 3.0, 0.0]) {
        let bounds = with_gradients(&context(&format!("{scores}; {model}")))
            .unwrap()
            .bounds::<f32>(Bound::Tight)
            .unwrap();
        assert!(bounds.values().all(|tensor| tensor.status() == Status::Tight), "{bounds}");
        assert_eq!(bounds["output/y"].values()[[1, 2]] as f32, last);
    }
}

#[test]
fn integer_and_empty_outputs_are_folded() {
    let context = context(
        "in x f32[0,3]; in n i64[] {9007199254740993}; y = Exp x; s = Shape x; m = Add s n; out y f32; out m i64",
    );
    let folded = context.folded_outputs();
    assert_eq!(folded["y"].shape(), [0, 3]);
    assert_eq!(folded["m"].values::<Real>()[1], Real::from(9_007_199_254_740_996));
    assert!(context.bounds::<f32>(Bound::Tight).unwrap().is_empty());
}

#[test]
fn reports_name_nodes() {
    let bounds = context("in x f32[2] {0,1}; let one f32[] {1}; a/b:0 = Div one x; y = Neg a/b:0");
    let bounds = bounds.bounds::<f32>(Bound::Tight).unwrap();
    assert_mentions(&bounds, &["node `make_a/b:0` (Div, forward pass)"]);
    assert!(!bounds.to_string().contains(".rs"), "{bounds}");
}

#[test]
fn any_name_has_a_gradient() {
    let text = "in a/x f32[2]; let output/w:0 f32[2]; let named/y f32[2]; let idle f32[1]; y = Sum a/x output/w:0 named/y";
    let bounds = with_gradients(&context(text)).unwrap().bounds::<f32>(Bound::Tight).unwrap();
    let keys: Vec<&str> = bounds.keys().map(String::as_str).collect();
    assert_eq!(keys, ["grad/input/a/x", "grad/named/y", "grad/output/w:0", "output/y"]);
    assert_eq!(bounds.report().no_gradient(), ["idle"]);
    let missed = bounds.report().check("output/w:0", &[(Quantity::Grad, 0.0)]);
    assert!(missed.is_ok(), "a budget does not reach a name with a slash: {missed:?}");
    let clash = with_gradients(&context("in x f32[2]; let input/x f32[2]; y = Add x input/x"));
    assert_mentions(clash.err().unwrap(), &["two gradients", "grad/input/x"]);
}

#[test]
fn nodes_may_come_in_any_order() {
    assert_eq!(computed("in x f32[] {3}; y = Neg h; h = Add x x; out y f32"), [-6.0]);
}

#[test]
fn long_chains_need_no_deep_stack() {
    let link = |i: usize| format!("v{} = {} v{i};", i + 1, ["Transpose", "Flatten"][i % 2]);
    let chain: String = (0..20_000).map(link).collect();
    let context = context(&format!("in v0 f32[1,2] {{1,2}}; {chain} y = Identity v20000"));
    let y = context.runtime::<ulpine::formats::BF16>().unwrap().remove("output/y").unwrap();
    assert_eq!(y.iter().map(|&x| f32::from(x)).collect::<Vec<_>>(), [1.0, 2.0]);
}

#[test]
fn an_initializer_that_is_read_as_a_constant_takes_no_range() {
    let context = context("in x f32[1] {2}; let n f32[] {3}; y = Pow x n");
    let inputs = InputBox::new().range("x", 1.0..=2.0);
    assert!(context.ranges(&inputs, &Profile::ulpine()).is_ok());
    let refusal = context.ranges(&inputs.range("param/n", 1.0..=5.0), &Profile::ulpine());
    assert_mentions(refusal.unwrap_err(), &["param/n", "as a constant"]);
}

#[test]
fn an_output_budget_covers_an_output_called_loss() {
    let context = context("in x f32[1] {2}; loss = Sqrt x");
    let bounds = context.bounds::<f32>(Bound::Tight).unwrap();
    assert_mentions(
        bounds.report().check("", &[(Quantity::Output, 1e-12)]).unwrap_err(),
        &["`loss`"],
    );
}

#[test]
fn a_longer_output_shape_adds_to_the_end_of_a_transposed_convolution() {
    let text = "in x f32[1,1,2] {1,2}; let w f32[1,1,1] {1}; y = ConvTranspose x w strides=[3] output_shape=[6]";
    assert_eq!(computed(text), [1.0, 0.0, 0.0, 2.0, 0.0, 0.0]);
}

#[test]
fn an_input_that_gets_no_gradient_is_named() {
    let context = with_gradients(&context("in x f32[2]; in z f32[2]; y = Exp x")).unwrap();
    assert_eq!(context.notes(), ["No gradient reaches input/z."]);
}

#[test]
fn causal_queries_end_where_the_padding_starts() {
    let attention = |rest| {
        computed(&format!(
            "in q f32[1,1,2,1] {{0}}; in k f32[1,1,4,1]; in v f32[1,1,4,1] {{2,4,9,50}}; {rest}"
        ))
    };
    let padded = |length| {
        attention(format!(
            "opset 24; let n i64[1] {{{length}}}; y = Attention q k v _ _ _ n is_causal=1"
        ))
    };
    assert_eq!([3, 2, 1].map(padded), [[3.0, 5.0], [2.0, 3.0], [0.0, 2.0]]);
    assert_eq!(attention("let m f32[2,1] {0}; y = Attention q k v m".into()), [16.25; 2]);
}

#[test]
fn inverse_trigonometric_functions_keep_their_digits_up_to_the_ends() {
    let cases = [("Asin", f64::asin as fn(f64) -> f64), ("Acos", f64::acos), ("Atan", f64::atan)];
    for (name, function) in cases {
        for x in
            [-1.0, -0.999_999_9, -0.5, 0.0, 1e-20, 0.7, 0.999_999_9, 1.0].map(|x: f32| f64::from(x))
        {
            let bounds = context(&format!("in x f32[1] {{{x}}}; y = {name} x"))
                .bounds::<f32>(Bound::Tight)
                .unwrap();
            let (found, allowed) = (&bounds["output/y"], 3e-7 * function(x).abs());
            assert!((found.values()[0] - function(x)).abs() <= allowed, "{name} {x}: {bounds}");
            assert!(found.error() <= allowed, "{name} {x}: {bounds}");
        }
        let inner = InputBox::new().range("x", -0.99..=0.99).cells(1);
        let model = context(&format!("in x f32[1]; y = {name} x"));
        assert!(model.ranges(&inner, &Profile::any_order()).is_ok(), "{name}");
    }
}

#[test]
fn hyperbolic_functions_overflow_only_if_their_results_do() {
    let cases = [
        ("Sinh", f64::sinh as fn(f64) -> f64, f64::cosh as fn(f64) -> f64, 89.25),
        ("Cosh", f64::cosh, f64::sinh, 89.25),
        ("Asinh", f64::asinh, |x| 1.0 / x.hypot(1.0), 3e37),
    ];
    for (name, function, slope, largest) in cases {
        for x in [-largest, -64.0, 1e-20, 0.75, 65.0, largest].map(|x: f32| f64::from(x)) {
            let forward = context(&format!("in x f32[1] {{{x}}}; y = {name} x"));
            let backward = forward.backward(&Approx::new(&array![1.0])).unwrap();
            let bounds = backward.bounds::<f32>(Bound::Running).unwrap();
            for (key, expected) in [("output/y", function(x)), ("grad/input/x", slope(x))] {
                let (found, allowed) = (&bounds[key], 1e-6 * expected.abs());
                assert!((found.values()[0] - expected).abs() < allowed, "{name} {x}: {bounds}");
                assert!(found.error() < 10.0 * allowed, "{name} {x}: {bounds}");
            }
        }
    }
    let wide = InputBox::new().range("x", -1e30..=1e30).cells(1);
    assert!(context("in x f32[1]; y = Asinh x").ranges(&wide, &Profile::any_order()).is_ok());
}

#[test]
fn a_pool_of_zeros_has_any_norm() {
    let pool = context("in x f32[1,1,4] {0,0,0,2}; y = LpPool x kernel_shape=[2] p=3");
    let bounds = with_gradients(&pool).unwrap().bounds::<f32>(Bound::Tight).unwrap();
    assert!(bounds.values().all(|tensor| tensor.status() == Status::Tight), "{bounds}");
}

#[test]
fn a_stored_epsilon_keeps_a_root_away_from_zero() {
    for epsilon in ["let e f32[] {0.25}", "e = Constant value=f32[1]{0.25}"] {
        let text = format!(
            "in x f32[1]; {epsilon}; s = Mul x x; v = Add s e; r = Sqrt v; y = Reciprocal r"
        );
        let x = Approx::new(&array![0_f32]).with_error(10.0).unwrap();
        let context = File::new(&text).load().unwrap().context([("x".into(), x)].into()).unwrap();
        let error = context.bounds::<f32>(Bound::Running).unwrap()["output/y"].error();
        assert!((1.9..f64::INFINITY).contains(&error), "{error}");
    }
}
