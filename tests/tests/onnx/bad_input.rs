//! Arrays that do not fit the model.

use ndarray::{Array2, array};
use ulpine::{Approx, Bound, Evaluate};
use ulpine_tests::assert_mentions;

use crate::text::{File, context, refusal};

fn zeros(rows: usize, cols: usize) -> Approx {
    Approx::new(&Array2::<f32>::zeros((rows, cols)))
}

#[test]
fn every_wrong_input_is_named() {
    let text = "in a f32[n,3]; in b f32[n,3]; in c f32[n,3]; in d f32[2]; in i i64[1,1]; in m bool[1]; y = Add a b";
    let flag = Approx::new(&array![2]);
    let given = [
        ("a", zeros(2, 3)),
        ("b", zeros(4, 3)),
        ("c", zeros(2, 5)),
        ("i", zeros(1, 1)),
        ("m", flag),
        ("\u{1b}e", zeros(1, 1)),
    ];
    let error =
        File::new(text).load().unwrap().context(given.map(|(name, x)| (name.into(), x)).into());
    assert_mentions(
        error.err().unwrap(),
        &[
            "`b` has shape [4, 3], but n is 2 in `a`",
            "`c` has shape [2, 5]: float32 [n, 3] was expected",
            "`d` is missing: float32 [2] was expected",
            "`i` holds floats: int64 [1, 1] was expected",
            "`m` holds 2: bool [1] was expected",
            "no input `\\u{1b}e`: it takes `a`, `b`",
        ],
    );
}

#[test]
fn a_float64_input_is_rounded_and_the_report_says_so() {
    let model = File::new("in x f32[2]; y = Neg x").load().unwrap();
    let with = |x: Approx| model.context([("x".into(), x)].into());
    let bounds = with(Approx::new(&array![0.1, 0.5])).unwrap().bounds::<f64>(Bound::Tight).unwrap();
    assert_eq!(
        (bounds["output/y"].values()[0], bounds["output/y"].error()),
        (-f64::from(0.1_f32), 0.0)
    );
    let (folder, note) =
        (tempfile::tempdir().unwrap(), ["`x` was rounded to float32, which changed 1 of its 2"]);
    bounds.save(folder.path()).unwrap();
    assert_mentions(&bounds, &note);
    assert_mentions(std::fs::read_to_string(folder.path().join("report.json")).unwrap(), &note);

    let declared = with(Approx::new(&array![0.1, 0.5]).with_error(1e-12).unwrap()).unwrap();
    assert!(
        declared.bounds::<f32>(Bound::Tight).unwrap()["output/y"].error()
            > f64::from(0.1_f32) - 0.1
    );
    assert!(with(Approx::new(&array![0.1_f32, 0.5])).unwrap().notes().is_empty());
    assert_mentions(
        with(Approx::new(&array![1e39, 0.0])).err().unwrap(),
        &["`x` holds 1e39, which overflows"],
    );
}

#[test]
fn a_node_that_does_not_fit_is_named() {
    assert_mentions(
        refusal("in i i64[1] {4}; let t f32[4,2]; y = Gather t i"),
        &["`make_y` (Gather)", "index 4"],
    );
    assert_mentions(
        refusal("in x f32[2,3]; y = MatMul x x"),
        &["`make_y` (MatMul)", "[2, 3] by [2, 3]"],
    );
    assert_mentions(
        refusal("in x f32[2,3]; y = Gemm x x"),
        &["`make_y` (Gemm", "[2, 3] by [2, 3]"],
    );
    assert_mentions(refusal("in x f32[2]; let h f16[2]; y = Add x h"), &["float32 and float16"]);
    let computed = "in x f32[2]; i = ArgMax x; y = Reshape x i";
    assert_mentions(
        refusal(computed),
        &["`make_y`", "depends on a float input", "export the model with"],
    );
    let varying = "in x f32[] {3}; let one f32[] {1}; y = Range one x one";
    assert_mentions(refusal(varying), &["`x` is a constant or an initializer"]);
}

#[test]
fn a_cotangent_must_fit_the_first_output() {
    let wrong = context("in x f32[2,3]; y = Exp x").backward(&zeros(3, 2));
    assert_mentions(wrong.err().unwrap(), &["cotangent", "[3, 2]", "[2, 3]"]);
    let integers = context("in x f32[1,1]; y = ArgMax x; out y i64").backward(&zeros(1, 1));
    assert_mentions(integers.err().unwrap(), &["`y`", "no gradient"]);
}
