//! Names stay text in the terminal, in JSON and in HTML.

use ndarray::array;
use ulpine::optim::{Contract, Update};
use ulpine::prelude::*;
use ulpine::shape::Dyn;
use ulpine::{Error, Quantity, Report, Result, printable};
use ulpine_tests::assert_mentions;

use crate::page::assert_inert;

const NAME: &str =
    "</td><script>alert('x')</script>\" onload=\"\u{1b}[2J\u{9b}\u{202e}\u{2066}\r\n{{ 7 }}";

#[track_caller]
pub fn assert_plain(text: impl ToString) {
    let text = text.to_string();
    let is_active = |c: char| {
        (c.is_control() && c != '\n')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    assert!(!text.contains(is_active) && text.contains(r"\u{202e}"), "{text:?}");
}

/// Its square overflows on a large input.
#[derive(Model, Init)]
struct Inner {
    layer: Linear<1, 1>,
}

#[forward]
impl Inner {
    fn forward(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        let y = self.layer.forward(x);
        y / y.square().sqrt()
    }
}

#[derive(Model, Init)]
struct Named {
    #[model(rename = "<script>'\"\u{202e}&")]
    inner: Inner,
    #[model(rename = "<img src=x>\u{202e}")]
    idle: Linear<1, 1>,
}

#[forward]
impl Named {
    fn forward(&self, x: Tensor![Batch; 1]) -> Tensor![Batch; 1] {
        self.inner.forward(x)
    }
}

struct Rule;

impl Contract for Rule {
    fn name(&self) -> &str {
        NAME
    }
    fn check(&self) -> Result<()> {
        Ok(())
    }
    fn update(&self, step: &mut Update) -> Tensor<Dyn> {
        step.margin(NAME, step.param.square());
        step.param - step.grad
    }
}

fn report(x: f32) -> Result<Report> {
    let (batch, mut optimizer) = ((array![[x]], array![[0.5_f32]]), Optimizer::new(Rule)?);
    let mut report =
        Named::seeded(0).bound_step::<f32>(&batch, mse, &mut optimizer)?.report().clone();
    report.rename("output/prediction", &format!("output/{NAME}"))?;
    Ok(report)
}

#[test]
fn the_terminal_shows_names_and_does_not_obey_them() -> Result<()> {
    for report in [report(1e30)?, report(f32::INFINITY)?] {
        assert_plain(&report);
        assert_plain(report.findings()?);
        assert_plain(report.blame(&format!("output/{NAME}"))?);
        for quantity in [Quantity::Output, Quantity::Grad] {
            assert_plain(report.check("", &[(quantity, 0.0)]).unwrap_err());
        }
        assert_plain(report.check_except(NAME, &[], &[NAME]).unwrap_err());
    }
    let name = || NAME.to_string();
    assert_plain(Error::Shape { name: name(), expected: name(), found: vec![] });
    assert_plain(Error::Empty { name: name(), axis: name() });
    assert_plain(Error::Index { name: name(), position: 0, found: 1, count: 1 });
    assert_plain(Error::Invalid(name()));
    assert_eq!(printable(&printable(NAME)), printable(NAME));
    assert_eq!(printable("层.नाम.l'é \"q\""), "层.नाम.l'é \"q\"");
    Ok(())
}

#[test]
fn the_page_shows_names_as_text() -> Result<()> {
    for report in [report(1e30)?, report(f32::INFINITY)?] {
        let page = report.to_html();
        assert_inert(&page);
        assert_plain(&page);
        assert_mentions(page, &["&lt;script&gt;alert(", "&lt;img src=x&gt;", "{{ 7 }}"]);
    }
    Ok(())
}

#[test]
fn json_gives_names_back_as_they_are() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    report(1e30)?.save(&folder)?;
    let text = std::fs::read_to_string(folder.path().join("report.json")).unwrap();
    let json: serde_json::Value = serde_json::from_str(&text).unwrap();
    assert_eq!(json["tensors"][0]["name"], format!("output/{NAME}"));
    assert_eq!(json["optimizer"], NAME);
    assert_plain(text.replace(r"\u202e", r"\u{202e}"));
    Ok(())
}
