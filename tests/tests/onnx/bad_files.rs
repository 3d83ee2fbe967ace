//! Files that are broken, hostile or beyond the importer.

use std::fs;

use ulpine::onnx::OnnxModel;
use ulpine::{Bound, Error, Evaluate, Limits};
use ulpine_tests::assert_mentions;

use crate::text::{File, bytes, context, integer, refusal};

#[test]
fn all_that_is_unsupported_is_listed_at_once() {
    let text = "in x f32[1,1,4]; in s string[1]; a = Det x; b = Det a; c = com.example.Relu b;
        d = Relu c leak=0.1; f = Pad d mode=mirror; r = RandomNormalLike f; g = Cast r to=string; y,at = MaxPool g kernel_shape=[2]";
    let Err(Error::Unsupported(list)) = File::new(text).load() else { panic!("it is not refused") };
    let expected = [
        "output 2 of `MaxPool`, in node `make_y`",
        "the attribute `leak` of `Relu`, in node `make_d`",
        "the element type string, in input `s`: turn the text into integers outside the model",
        "the element type string for `to` of `Cast`, in node `make_g`: turn the text into integers outside the model",
        "the operator `Det`, in node `make_a` and 1 more",
        "the operator `RandomNormalLike`, in node `make_r`: draw the numbers outside the model, and give them as an input",
        "the operator `com.example.Relu`, in node `make_c`",
        "the value `mirror` for `mode` of `Pad`, in node `make_f`",
    ];
    assert_eq!(list, expected);
    assert_mentions(refusal("opset 99; in x f32[1]; y = Relu x"), &["opset 99", "extract_model"]);
}

#[test]
fn every_truncation_is_refused() {
    let whole = File::new("in x f32[2]; let w f32[2]; y = Mul x w");
    for len in 0..whole.bytes.len() {
        let cut = File { bytes: whole.bytes[..len].into(), inputs: Default::default() };
        assert_mentions(cut.load().unwrap_err(), &["model.onnx", "truncated"]);
    }
}

#[test]
fn broken_graphs_are_refused() {
    assert_mentions(refusal("in x f32[1]; a = Add x y; y = Neg a"), &["cycle", "`make_a`"]);
    assert_mentions(refusal("y = Neg y"), &["cycle"]);
    assert_mentions(refusal("y = Neg ghost"), &["`make_y` reads `ghost`"]);
    assert_mentions(refusal("in x f32[1]; x = Neg x"), &["two values are called `x`"]);
    assert_mentions(refusal("in x f32[1]; out z f32"), &["the output `z`"]);
    assert_mentions(refusal("in x f32[1]; y = Elu x alpha=1"), &["`alpha` has the wrong type"]);
    assert_mentions(refusal("in x f32[1]; y = Add x"), &["input 2 is missing"]);
    assert_mentions(
        refusal("in x f32[1]; y = Neg x; out y f64"),
        &["declared float64, but is float32"],
    );
}

#[test]
fn deep_nesting_is_refused() {
    let branch = |inner: Vec<u8>| {
        let attribute = [bytes(1, "then_branch"), bytes(6, inner), integer(20, 5)].concat();
        bytes(1, [bytes(4, "If"), bytes(5, attribute)].concat())
    };
    let mut file = File::new("in x f32[1]; y = Neg x");
    file.bytes.extend(bytes(7, (0..5000).fold(Vec::new(), |inner, _| branch(inner))));
    assert_mentions(file.load().unwrap_err(), &["node `If#1`", "limit of 32 deep"]);
    // Each of these bytes opens a group.
    file.bytes = vec![15 << 3 | 3; 1 << 20];
    assert_mentions(file.load().unwrap_err(), &["not ONNX"]);
}

#[test]
fn absurd_sizes_are_refused() {
    let (wide, tall) = ("let s i64[2] {60000}", "let z i64[] {0}; let one i64[] {1}");
    let cases = [
        ("let w f32[4611686018427387904,4]; y = Neg w".into(), "2^32"),
        ("let w f32[-1]; y = Neg w".into(), "negative"),
        ("let w f32[60000,60000]; y = Neg w".into(), "but it has 0"),
        ("in x f32[99999999999]; y = Neg x".into(), "2^32"),
        ("in x f32[1]; let s i64[99] {1}; y = Reshape x s".into(), "99 axes"),
        ("in x f32[1]; let s i64[2] {99999}; y = Expand x s".into(), "2^32"),
        (format!("{tall}; let n i64[] {{9223372036854775807}}; y = Range z n one"), "2^32"),
        (format!("{tall}; let n i64[] {{4000000000}}; y = Range z n one"), "folded"),
        (format!("{wide}; y = ConstantOfShape s value=i64[1]{{1}}"), "folded"),
        (format!("{wide}; y = Expand s s"), "broadcast"),
        (format!("{wide}; let n i64[1,1]; y = Tile n s"), "folded"),
        (format!("{wide}; f = ConstantOfShape s; y = Trilu f"), "folded"),
        ("in x f32[1]; let p i64[2] {2000000000}; y = Pad x p mode=edge".into(), "folded"),
    ];
    for (text, cause) in &cases {
        assert_mentions(refusal(text), &[cause]);
    }
    let lazy = context(&format!("{wide}; f = ConstantOfShape s; y = Exp f"));
    assert!(matches!(lazy.bounds::<f32>(Bound::Tight), Err(Error::Memory { .. })));
}

#[test]
fn folding_counts_against_the_limit_on_memory() {
    let doubling: String =
        (0..30).map(|i| format!("v{} = Concat v{i} v{i} axis=0;", i + 1)).collect();
    let small = Limits { memory: 1 << 20, ..Limits::default() };
    assert_mentions(
        small.apply(|| refusal(&format!("let v0 i64[1]; {doubling}"))),
        &["`make_v17`", "131072"],
    );
}

fn external(place: &str) -> File {
    File::new(&format!("let w f32[2] {place}; y = Neg w"))
}

fn negated(model: OnnxModel) -> Vec<f32> {
    let mut results = model.context(Default::default()).unwrap().runtime().unwrap();
    results.remove("output/y").unwrap().into_iter().collect()
}

/// A folder `model` with the floats 1, 2, 3 in `data/w`, and the same beside it in `secret`.
fn folders() -> (tempfile::TempDir, std::path::PathBuf) {
    let root = tempfile::tempdir().unwrap();
    let (model, floats) =
        (root.path().join("model"), [1.0_f32, 2.0, 3.0].map(f32::to_le_bytes).concat());
    fs::create_dir_all(model.join("data")).unwrap();
    fs::write(model.join("data/w"), &floats).unwrap();
    fs::write(root.path().join("secret"), &floats).unwrap();
    (root, model)
}

#[test]
fn external_data_stays_in_the_folder() {
    let (root, folder) = folders();
    assert_eq!(
        negated(external("location=data/w offset=4 length=8").load_in(&folder).unwrap()),
        [-2.0, -3.0]
    );
    let absolute = format!("location={}", root.path().join("secret").display());
    let cases = [
        (&*absolute, "outside the model's folder"),
        ("location=../secret", "outside the model's folder"),
        ("location=data/../../secret", "outside the model's folder"),
        ("location=data", "not a file"),
        ("location=gone", "`gone` cannot be read"),
        ("location=data/w offset=8", "truncated"),
        ("location=data/w offset=18446744073709551615", "truncated"),
        ("location=data/w offset=-1", "offset"),
        ("location=data/w length=12", "8 bytes"),
        ("offset=0", "no location"),
    ];
    for (place, cause) in cases {
        assert_mentions(external(place).load_in(&folder).unwrap_err(), &["initializer `w`", cause]);
    }
    let again: String = (0..9).map(|i| format!("let w{i} f32[3] location=data/w;")).collect();
    assert_mentions(
        File::new(&format!("{again} y = Neg w0")).load_in(&folder).unwrap_err(),
        &["times over"],
    );
}

#[cfg(unix)]
#[test]
fn links_may_lead_only_to_where_the_model_itself_is() {
    use std::os::unix::fs::symlink;

    let (root, folder) = folders();
    symlink("../secret", folder.join("link")).unwrap();
    symlink("..", folder.join("up")).unwrap();
    for place in ["location=link", "location=up/secret"] {
        assert_mentions(
            external(place).load_in(&folder).unwrap_err(),
            &["outside the model's folder"],
        );
    }
    // A download cache keeps every file under its hash, and links to each from a snapshot.
    let snapshot = root.path().join("snapshot");
    fs::create_dir(&snapshot).unwrap();
    fs::write(folder.join("data/hash"), external("location=model.onnx_data").bytes).unwrap();
    symlink("../model/data/hash", snapshot.join("model.onnx")).unwrap();
    symlink("../model/data/w", snapshot.join("model.onnx_data")).unwrap();
    assert_eq!(negated(OnnxModel::load(snapshot.join("model.onnx")).unwrap()), [-1.0, -2.0]);
}
