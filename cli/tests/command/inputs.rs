//! Inputs as users save and name them.

use safetensors::Dtype;
use zip::CompressionMethod::{Deflated, Stored};

use crate::files::{bytes_of, floats, npy, safetensors, zip};
use crate::{Desk, MLP, X, text};

const MASKED: &str = "in x f32[2,3]; in keep bool[3]; in at i64[2]; in s f32[];
    m = Where keep x s; y = Gather m at axis=1";

#[test]
fn every_form_of_an_array_gives_the_same_result() {
    let desk = Desk::with(MLP);
    let (plain, data) = (desk.read("x.npy"), bytes_of(&X));
    let columns = bytes_of(&[0, 3, 1, 4, 2, 5].map(|at| X[at]));
    let forms = [
        npy(">f4", "False", &[2, 3], &X.map(f32::to_be_bytes).concat()),
        npy("<f4", "True", &[2, 3], &columns),
        npy("<f8", "False", &[2, 3], &X.map(|x| f64::from(x).to_le_bytes()).concat()),
        zip(Stored, &[("arr_0.npy", &plain)]),
        zip(
            Deflated,
            &[("labels.npy", b"never read"), ("x.npy", &plain), ("__MACOSX/._x.npy", b"")],
        ),
        safetensors(&[("x", Dtype::F32, &[2, 3], &data)]),
        safetensors(&[("input/x", Dtype::F32, &[2, 3], &data), ("z", Dtype::F8_E4M3, &[1], &[0])]),
        plain,
    ];
    let expected = desk.json(0, "bound m.onnx --input x=x.npy");
    for form in forms {
        desk.write("file", form);
        for input in ["x=file", "file"] {
            assert_eq!(
                desk.json(0, &format!("bound m.onnx --input {input}"))["tensors"],
                expected["tensors"]
            );
        }
    }
}

#[test]
fn an_array_under_another_key_is_named() {
    let desk = Desk::with(MLP);
    desk.write("one.npz", zip(Stored, &[("arr_0.npy", &desk.read("x.npy"))]));
    desk.run(0, "bound m.onnx --input one.npz").says("`x` is `arr_0`, the only array");
}

#[test]
fn masks_indices_and_scalars_come_from_several_files() {
    let desk = Desk::with(MASKED);
    let at = npy("<i4", "False", &[2], &[2, 0, 0, 0, 1, 0, 0, 0]);
    desk.write(
        "more.npz",
        zip(Deflated, &[("at.npy", &at), ("s.npy", &npy("<f2", "False", &[], &[0, 0x3e]))]),
    );
    desk.write("keep.safetensors", safetensors(&[("keep", Dtype::BOOL, &[3], &[1, 0, 1])]));
    desk.write("keep.npy", npy("|b1", "False", &[3], &[1, 0, 1]));
    for inputs in
        ["x=x.npy keep=keep.npy more.npz", "more.npz --input keep.safetensors --input x=x.npy"]
    {
        desk.run(0, &format!("bound m.onnx --input {inputs} --out run"));
        assert!(desk.saved("output/y").values::<f32>().iter().eq(&[X[2], 1.5, X[5], 1.5]));
    }
    desk.run(0, "bound m.onnx --input run/tensors.safetensors");
}

#[test]
fn float64_is_rounded_and_the_report_says_so() {
    let desk = Desk::with(MLP);
    desk.write(
        "wide.npy",
        npy("<f8", "False", &[1, 3], &[0.1, 0.5, 0.3].map(f64::to_le_bytes).concat()),
    );
    desk.write("c.npy", npy("<f8", "False", &[1, 2], &[0.1, 0.5].map(f64::to_le_bytes).concat()));
    let ran = desk.run(0, "bound m.onnx --input x=wide.npy --grad --cotangent c.npy --out run");
    ran.says("`x` was rounded to float32, which changed 2 of").says("cotangent was rounded");
    assert_eq!(desk.saved("input/x").values::<f64>()[[0, 0]], f64::from(0.1_f32));
    assert!(String::from_utf8(desk.read("run/report.json")).unwrap().contains("was rounded"));
}

#[test]
fn names_and_paths_may_hold_signs() {
    let desk = Desk::with(MLP);
    let mut model = text::File::new("in a f32[2,3]; in aQb:0 f32[2,3]; y = Sub a aQb:0").bytes;
    while let Some(at) = model.windows(3).position(|name| name == b"aQb") {
        model[at + 1] = b'=';
    }
    desk.write("m.onnx", model);
    desk.write("lr=1.npy", floats(&[2, 3], &[0.0; 6]));
    desk.run(0, "bound m.onnx --input a=b:0=lr=1.npy a=x.npy --out run");
    assert!(desk.saved("output/y").values::<f32>().iter().eq(&X));
    desk.run(0, "certify m.onnx --range a=b:0=-2:-1 a=-1e-3:1 --out c.json").says("[-2.0, -1.0]");
}

#[test]
fn wrong_inputs_are_all_named_with_what_was_expected() {
    let desk = Desk::with(MASKED);
    let ran = desk.run(2, "bound m.onnx --input x=x.npy s=x.npy");
    ran.says("`keep` is missing: bool [3]").says("`at` is missing").says("`s` has shape [2, 3]");
    desk.write("typo.npz", zip(Stored, &[("X.npy", &desk.read("x.npy"))]));
    for (inputs, message) in [
        ("input=x.npy", "no input `input`"),
        ("x.npy", "write `--input NAME=FILE`"),
        ("typo.npz", "it holds `X`, but the model takes `x: float32 [2, 3]`"),
        ("x=x.npy x=x.npy", "given twice"),
        ("x=absent.npy", "\"absent.npy\""),
        ("x=.", "not a regular file"),
    ] {
        desk.run(2, &format!("bound m.onnx --input {inputs}")).says(message);
    }
}

#[test]
fn damaged_files_and_bombs_are_refused_with_the_cause() {
    let desk = Desk::with(MLP);
    let plain = desk.read("x.npy");
    let whole = zip(Stored, &[("x.npy", &plain)]);
    let mut flipped = whole.clone();
    flipped[whole.windows(4).position(|own| own == X[0].to_le_bytes()).unwrap()] ^= 1;
    let zeros = npy("<f4", "False", &[6 << 20, 3], &vec![0; 72 << 20]);
    for (file, message) in [
        (vec![], "empty"),
        (b"0.1,0.2,0.3\n".to_vec(), "numpy.save"),
        (plain[..plain.len() - 1].to_vec(), "takes 24 bytes"),
        (npy("|O", "False", &[1], b"pickle"), "dtype"),
        (whole[..whole.len() / 2].to_vec(), "truncated"),
        (flipped, "checksum"),
        (zip(Stored, &[("x/data.pkl", b"")]), "torch.save"),
        (zip(Deflated, &[("x.npy", &zeros)]), "zip bomb"),
    ] {
        desk.write("file", file);
        desk.run(2, "bound m.onnx --input x=file").says(message);
    }
}

#[test]
fn an_array_overrides_an_initializer_that_is_an_input_too() {
    let desk = Desk::with("in x f32[2,3]; in w f32[]; let w f32[] {0}; y = Mul x w");
    desk.write("w.npy", npy("<f4", "False", &[], &bytes_of(&[2.0])));
    let result = |inputs: &str| {
        desk.run(0, &format!("bound m.onnx --input {inputs} --out run --no-html"));
        Vec::from_iter(desk.saved("output/y").values::<f32>())
    };
    desk.write(
        "both.npz",
        zip(Stored, &[("x.npy", &desk.read("x.npy")), ("w.npy", &desk.read("w.npy"))]),
    );
    assert_eq!(result("x.npy"), [0.0; 6]);
    assert_eq!(result("both.npz"), X.map(|x| 2.0 * x));
    assert_eq!(result("x.npy w=w.npy"), X.map(|x| 2.0 * x));
    desk.run(0, "certify m.onnx --range x=-1:1 --range w=1:2 --out c.json");
    desk.run(0, "check c.json m.onnx");
}

#[test]
fn bfloat16_in_an_npy_file_is_named() {
    let desk = Desk::with(MLP);
    for dtype in ["<V2", "|V2"] {
        desk.write("x.npy", npy(dtype, "False", &[2, 3], &[0; 12]));
        desk.run(2, "bound m.onnx --input x.npy").says("bfloat16").says("astype");
    }
}
