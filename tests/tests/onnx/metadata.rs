//! The module and the source line that PyTorch's exporter notes on a node.

use ulpine::certificate::InputBox;
use ulpine::formats::{Accumulated, F16};
use ulpine::onnx::OnnxContext;
use ulpine::profile::Profile;
use ulpine::{Bound, Evaluate, Pass, Place, Result};
use ulpine_tests::assert_mentions;

use crate::text::{File, context, with_gradients};

const SCOPES: &str = "pkg.torch.onnx.name_scopes";
const TRACE: &str = "pkg.torch.onnx.stack_trace";
const GATE: &[u8] = b"['', 'blocks.0', 'blocks.0.gate', 'mul']";
const TRACEBACK: &[u8] = br#"File "/home/ada/torch/model.py", line 15, in forward
    x = block(x)
  File "/home/ada/torch/model.py", line 10, in forward
    return self.gate(x)
  File "/venv/lib/python3.11/site-packages/torch/nn/modules/linear.py", line 134, in forward
    return F.linear(input, self.weight, self.bias)"#;
const SHOWN: &str = "of `blocks.0.gate`, /home/ada/torch/model.py:10)";
const SQUARE: &str = "in x f32[3]; y = Mul x x";
const OVERFLOW: &str = "in x f32[3] {1e30}; y = Mul x x";

fn noted(model: &str, scopes: &[u8], traceback: &[u8]) -> Result<OnnxContext> {
    File::with_metadata(model, &[("y", SCOPES, scopes), ("y", TRACE, traceback)]).unwrap().context()
}

fn place(scopes: &[u8], traceback: &[u8]) -> Place {
    let bounds = noted(OVERFLOW, scopes, traceback).unwrap().bounds::<f32>(Bound::Tight).unwrap();
    bounds.report().findings().unwrap()[0].place.clone().unwrap()
}

#[test]
fn causes_findings_json_and_the_page_have_the_module_and_the_users_line() -> Result<()> {
    let bounds = noted(OVERFLOW, GATE, TRACEBACK)?.bounds::<f32>(Bound::Tight)?;
    let report = bounds.report();
    for text in [report.to_string(), report.findings()?.to_string(), report.to_json().to_string()] {
        assert_mentions(text, &[&format!("node `make_y` (Mul, forward pass {SHOWN}")]);
    }
    let page = report.to_html();
    assert_mentions(page, &["<code>blocks.0.gate</code>", "model.py:10", "blocks.0.gate: make_y"]);
    let place = place(GATE, TRACEBACK);
    assert_eq!((&*place.layer, place.module()), ("make_y", Some("blocks.0.gate")));
    assert_eq!(place.source_line(), Some(("/home/ada/torch/model.py", 10)));
    Ok(())
}

#[test]
fn a_result_that_overflows_its_format_is_placed_in_the_module_that_made_it() -> Result<()> {
    let context = noted("in x f32[3] {1000}; y = Mul x x; z = Tanh y", GATE, TRACEBACK)?;
    let findings = context.bounds::<Accumulated<F16>>(Bound::Tight)?.report().findings()?;
    assert_mentions(findings, &["overflow", SHOWN]);
    Ok(())
}

#[test]
fn the_backward_pass_and_blame_have_them_too() -> Result<()> {
    let context = with_gradients(&noted("in x f32[9]; y = Tanh x", GATE, TRACEBACK)?)?;
    let blame = context.bounds::<f32>(Bound::Tight)?.blame("grad/input/x")?;
    assert_mentions(&blame, &[&format!("backward pass {SHOWN}")]);
    let layers = || blame.layers.iter();
    assert!(layers().all(|own| own.layer == "blocks.0.gate"));
    assert!(layers().any(|own| own.pass == Some(Pass::Backward)));
    let place = &serde_json::to_value(&blame).unwrap()["shares"][0]["place"];
    assert_eq!([&place["layer"], &place["module"]], ["make_y", "blocks.0.gate"]);
    assert_eq!(place["line"], 10);
    Ok(())
}

#[test]
fn python_lists_and_tracebacks_are_read_as_python_writes_them() {
    for (scopes, module) in [
        (r#"['', "it's, [odd]", 'mul']"#, Some("it's, [odd]")),
        (r#"['', 'a\'"\\', 'mul']"#, Some(r#"a'"\"#)),
        ("['', 'größe', 'mul']", Some("größe")),
        ("['', 'mul']", Some("")),
        ("['_empty_nn_module_stack_from_metadata_hook', 'mul']", None),
        ("['mul']", None),
        ("[]", None),
    ] {
        assert_eq!(place(scopes.as_bytes(), b"").module(), module, "{scopes}");
    }
    for (file, is_users) in [
        ("<stdin>", true),
        (r#"C:\my "models"\net.py"#, true),
        ("/venv/site-packages/transformers/models/t5/modeling_t5.py", true),
        (r"C:\venv\Lib\site-packages\torch\nn\modules\linear.py", false),
        ("/usr/lib/python3/dist-packages/torch/utils/checkpoint.py", false),
        ("/src/pytorch/torch/nn/functional.py", false),
        ("<eval_with_key>.3", false),
    ] {
        let place = place(b"", format!("File \"{file}\", line 7, in forward\r\n  x").as_bytes());
        assert_eq!(place.source_line(), is_users.then_some((file, 7)));
    }
}

#[test]
fn broken_or_huge_metadata_is_passed_over_and_the_rest_stays_text() {
    let huge = "é".repeat(1 << 20);
    let long = (format!("['', '{huge}', 'mul']"), format!("File \"{huge}\", line 1, in f"));
    for (scopes, traceback) in [
        (&b"['', 'a', 'mul"[..], &b"File \"a.py\", line 99999999999, in f"[..]),
        (b"['', 'a\\', \xc3\xa9]", b"File \", line 1"),
        (b"['', '\xff', 'mul']", b"File \"\xff\", line 1, in f"),
        (long.0.as_bytes(), long.1.as_bytes()),
    ] {
        assert_eq!(place(scopes, traceback).to_string(), "node `make_y` (Mul, forward pass)");
    }
    let name = format!("<script>\u{1b}c\u{202e}{}", "é".repeat(400));
    let (scopes, traceback) =
        (format!("['', '{name}', 'mul']"), format!("File \"{name}\", line 1"));
    assert!(place(scopes.as_bytes(), traceback.as_bytes()).to_string().len() < 500);
    let context = noted(OVERFLOW, scopes.as_bytes(), traceback.as_bytes()).unwrap();
    let bounds = context.bounds::<f32>(Bound::Tight).unwrap();
    let page = bounds.report().to_html();
    assert!(page.contains("&lt;script&gt;") && !page.contains("<script"));
    assert!(!(page + &bounds.report().to_string()).contains(['\u{1b}', '\u{202e}']));
}

#[test]
fn metadata_changes_no_certificate() -> Result<()> {
    let (plain, noted) = (context(SQUARE), noted(SQUARE, GATE, TRACEBACK)?);
    let (inputs, profile) = (InputBox::new().range("x", -1.0..=1.0), Profile::any_order());
    let certificate = plain.certify(&inputs, &profile)?;
    assert_eq!(noted.certify(&inputs, &profile)?.to_json(), certificate.to_json());
    noted.check(&certificate).map(drop)
}
