//! Arithmetic on integers, and the shapes that come from floats.

use ulpine::{Bound, Evaluate};
use ulpine_tests::assert_mentions;

use crate::text::{computed, context, refusal};

/// The folded results are tested by ONNX's own cases, and by `constants_have_the_values_of_numpy`.
#[test]
fn computed_integers_agree_with_folded_ones() {
    let (a, b) = ("[2,3] {7,-7,6,-6,0,100}", "[2,3] {2,2,-3,-4,5,7}");
    let nodes = [
        "Add a b",
        "Sub a b",
        "Mul a b",
        "Div a b",
        "Mod a b",
        "Mod a b fmod=1",
        "Max a b",
        "Min a b",
        "Neg a",
        "Abs a",
        "Sign a",
        "Relu a",
        "Clip a two",
        "Pow a two",
        "CumSum a one",
        "CumProd b one",
        "ReduceSum a",
        "ReduceMean a",
        "ReduceMax a",
        "ReduceMin a",
        "ReduceProd b",
        "ReduceL1 a",
        "ReduceSumSquare a",
        "ArgMax a axis=1",
        "Einsum a b equation=ij,kj",
        "TopK a two largest=0",
    ];
    for node in nodes {
        let rest = format!(
            "let b i64{b}; let one i64[] {{1}}; let two i64[] {{2}}; n = {node}; y = Cast n to=f32"
        );
        let model = context(&format!("in x f32{a}; a = Cast x to=i64; {rest}"));
        let y = &model.bounds::<f32>(Bound::Tight).unwrap()["output/y"];
        let folded = computed(&format!("let a i64{a}; {rest}"));
        assert_eq!(
            (Vec::from_iter(y.values().mapv(|x| x as f32)), y.error()),
            (folded, 0.0),
            "{node}"
        );
    }
}

#[test]
fn a_computed_integer_that_overflows_has_no_bound() {
    let start = "in x f32[2] {1,0}; let t i8[2] {100,20}; z = Cast x to=bool; let o i8[] {10}; a = Where z t o";
    let overflowing = ["Add a t", "Mul a o", "Sub n t", "MatMul m o1", "ReduceSum d at keepdims=0"];
    let others = "n = Neg a; let s i64[2] {2,1}; let at i64[1] {1}; let o1 i8[1] {2}; m = Reshape a s; d = Concat m m axis=1";
    for node in overflowing {
        let model = context(&format!("{start}; {others}; y = {node}; out y i8"));
        let bounds = model.bounds::<f32>(Bound::Tight).unwrap()["output/y"].bounds();
        assert_eq!(Vec::from_iter(bounds), [f64::INFINITY, 0.0], "{node}");
    }
}

#[test]
fn constants_have_the_values_of_numpy() {
    let with =
        |nodes: &str| computed(&format!("let c i64[2] {{1,-4}}; {nodes}; y = Cast d to=f32"));
    assert_eq!(with("d = ReduceMean c"), [-1.0]);
    assert_eq!(with("d = MatMul c c"), [17.0]);
    assert_eq!(with("let p f32[] {3}; d = Pow c p"), [1.0, -64.0]);
    let largest = context("let d i64[] {9223372036854775807}; y = Cast d to=f32");
    let y = &largest.bounds::<f32>(Bound::Tight).unwrap()["output/y"];
    assert!(
        y.values().mapv(|x| x as f32).sum() == 2_f32.powi(63) && (1.0..1.02).contains(&y.error())
    );
}

#[test]
fn whether_any_element_is_infinite_may_be_asked_in_integers() {
    let asked = "f = IsInf x; i = Cast f to=i64; m = ReduceMax i; b = Cast m to=bool; let p f32[] {1}; n = Neg p; y = Where b p n";
    assert_eq!(computed(&format!("in x f32[3] {{1,2,3}}; {asked}")), [-1.0]);
    assert_eq!(computed(&format!("in x f32[3] {{1,inf,3}}; {asked}")), [1.0]);
}

#[test]
fn a_shape_may_come_from_floats_if_rounding_does_not_change_it() {
    let with = |k: &str, nodes: &str| {
        format!(
            "in x f32[10]; let k f32[] {{{k}}}; n = Shape x; f = Cast n to=f32; {nodes};
            i = Cast g to=i64; let one i64[] {{1}}; j = Add i one; y = ConstantOfShape j"
        )
    };
    for (k, nodes, length) in [
        ("5", "g = Div f k", 2),
        ("10", "g = Sub f k", 0),
        ("3", "g = Min f k", 3),
        ("3", "d = Div f k; g = Ceil d", 4),
        ("6", "s = Add f k; g = Sqrt s", 4),
    ] {
        assert_eq!(computed(&with(k, nodes)).len(), length + 1, "{nodes}");
        assert!(context(&with(k, nodes)).notes().iter().any(|note| note.contains("`k`")));
    }
    // The product is just under 7, and rounds to 7.
    assert_mentions(refusal(&with("0.7", "g = Mul f k")), &["rounding could change it"]);
}
