//! The HTML report.

use std::collections::BTreeSet;

use ndarray::array;
use ulpine::formats::BF16;
use ulpine::judge::Candidate;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::{Limits, Result, round_up};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Formula, vector};

use crate::precision::planted;
use crate::{backward, descend, forward};

/// `page` must hold only the template's own elements, properly nested, and refer to nothing.
#[track_caller]
pub fn assert_inert(page: &str) {
    const ELEMENTS: &str = "html head title style body header main section h1 h2 h3 p ul ol li \
        span strong b i code div details summary table thead tbody tr th td figure figcaption \
        svg g line text polyline circle";
    let (known, mut open) = (BTreeSet::from_iter(ELEMENTS.split_whitespace()), Vec::new());
    for tag in page.split('<').skip(2).map(|rest| rest.split_once('>').unwrap().0) {
        let name = tag.split(' ').next().unwrap();
        assert!(!["src=", "href", " on", "NaN", "inf"].iter().any(|x| tag.contains(x)), "{tag}");
        match name.strip_prefix('/') {
            Some(closed) => assert_eq!(open.pop(), Some(closed)),
            None if matches!(name, "meta" | "br" | "wbr") => {}
            None => {
                assert!(known.contains(name), "{tag}");
                open.extend((!tag.ends_with('/')).then_some(name));
            }
        }
    }
    assert_eq!(open, [""; 0]);
    assert!(!page.contains("url(") && !page.contains("@import"));
}

/// The part of `page` from the heading `title` to the end of its section.
fn section<'a>(page: &'a str, title: &str) -> &'a str {
    let rest = page.split_once(&format!("<h2>{title}</h2>")).expect(title).1;
    rest.split_once("</section>").unwrap().0
}

/// The vertical positions of the first line in `chart`, from 0 at the top to 100.
fn heights(chart: &str) -> Vec<f64> {
    let points = chart.split_once("points=\"").unwrap().1.split_once('"').unwrap().0;
    points.split(' ').map(|point| point.split_once(',').unwrap().1.parse().unwrap()).collect()
}

#[test]
fn a_step_shows_its_bounds_findings_layers_and_blame() -> Result<()> {
    let step = planted(0)?;
    let page = step.report().to_html();
    assert_inert(&page);
    for (key, tensor) in step.report().tensors() {
        assert!(page.contains(&format!("<td>{}</td>", round_up(tensor.error()))), "{key}");
    }
    assert_mentions(section(&page, "Parameters"), &["layers<wbr>.3<wbr>.weight", "guaranteed"]);
    assert_mentions(section(&page, "Findings"), &["cancellation", "<code>norm</code>"]);
    assert_mentions(section(&page, "Error by layer"), &["Estimates", "backward pass", "layers.2"]);
    assert_mentions(section(&page, "Blame"), &["Estimates", "exposed by", "<code>norm</code>"]);
    assert!(!page.contains("Training run"));
    Ok(())
}

#[test]
fn the_curve_has_every_step_at_its_height() -> Result<()> {
    // Every update is lost, so the error after step n is n/1000.
    let report = descend::<BF16, 1>([1.0], (&[1.0], 200), Sgd::default())?;
    let page = report.to_html();
    assert_inert(&page);
    let chart = section(&page, "Training run");
    assert_mentions(chart, &[">1e-3<", ">1e0<", ">200<"]);
    let heights = heights(chart);
    assert_eq!(heights.len(), 200);
    for (step, height) in (1..).zip(heights) {
        assert!((height - 100.0 * (1.0 - f64::from(step).log10() / 3.0)).abs() < 0.02, "{step}");
    }
    Ok(())
}

#[test]
fn results_that_are_exact_or_unbounded_still_make_a_page() -> Result<()> {
    assert_inert(&forward::<f32>(|a, b| a + b, &[1.0], &[0.0])?.to_html());
    assert_inert(&forward::<Real>(|a, _| a, &[0.1], &[0.0])?.to_html());
    let page = backward::<f32>(|x, _| (1.0 + x.exp()).ln(), &[96.0], &[0.0]).to_html();
    assert_inert(&page);
    assert_mentions(page, &["unbounded", "overflow in exp", "∞"]);
    Ok(())
}

#[test]
fn a_part_over_the_memory_limit_says_so() -> Result<()> {
    let step = planted(0)?;
    let page = Limits { memory: 100, ..Limits::default() }.apply(|| step.report().to_html());
    assert_inert(&page);
    assert_mentions(section(&page, "Findings"), &["left out", "over the limit"]);
    assert_mentions(section(&page, "Parameters"), &["layers<wbr>.3<wbr>.weight"]);
    Ok(())
}

#[test]
fn findings_that_were_printed_are_on_the_page_under_any_limit() -> Result<()> {
    let report = forward::<f32>(|x, _| x / (x * x), &[1e30; 1000], &[0.0])?;
    assert_mentions(&report, &["Alarming"]);
    let page = Limits { memory: 100, ..Limits::default() }.apply(|| report.to_html());
    assert_mentions(section(&page, "Findings"), &["overflow"]);
    assert_mentions(section(&page, "Blame"), &["left out"]);
    Ok(())
}

#[test]
fn every_state_of_a_page_in_the_making_is_whole_and_has_the_findings() -> Result<()> {
    let (folder, step) = (tempfile::tempdir().unwrap(), planted(0)?);
    let (path, report) = (folder.path().join("report.html"), step.report().clone());
    let mut seen = BTreeSet::new();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| report.save_html(&path));
        while !writer.is_finished() {
            seen.extend(std::fs::read_to_string(&path));
        }
        writer.join().unwrap()
    })?;
    let last = std::fs::read_to_string(&path).unwrap();
    assert!(!last.contains("still being computed"));
    for page in seen.iter().chain([&last]) {
        assert_inert(page);
        assert_mentions(section(page, "Findings"), &["cancellation"]);
        assert!(*page == last || page.contains("still being computed"));
    }
    Ok(())
}

#[test]
fn saving_replaces_the_file_and_leaves_nothing_else() -> Result<()> {
    let (folder, report) =
        (tempfile::tempdir().unwrap(), forward::<f32>(|a, _| a, &[0.1], &[0.0])?);
    let path = folder.path().join("new/report.html");
    report.save_html(&path)?;
    std::fs::write(&path, "older").unwrap();
    report.save_html(&path)?;
    assert_eq!(std::fs::read_to_string(&path).unwrap(), report.to_html());

    let is_a_folder = folder.path().join("new");
    assert_mentions(report.save_html(&is_a_folder).unwrap_err(), &["new"]);
    for own in [folder.path(), &is_a_folder] {
        assert_eq!(own.read_dir().unwrap().count(), 1);
    }
    Ok(())
}

#[test]
fn a_judgement_shows_its_verdicts() -> Result<()> {
    let model = Formula::new(|a, b| (a * b).named("<b>\u{202e}") + b);
    let candidate = Candidate::new()
        .with("named/<b>\u{202e}", &array![6_f32])
        .with("output/prediction", &array![9.5_f32]);
    let context = model.context(&(vector(&[2.0]), vector(&[3.0])))?;
    let page = context.judge(&candidate, &Profile::any_order())?.to_html();
    assert_inert(&page);
    crate::names::assert_plain(&page);
    assert_mentions(
        section(&page, "Verdicts"),
        &["good\">consistent", "bad\">impossible", "5.01e-1"],
    );
    assert_mentions(&page, &["First wrong", "The most unusual element", "Error by tensor"]);
    Ok(())
}
