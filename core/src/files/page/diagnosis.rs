//! The findings, the charts and the blame.

use serde_json::{Value, json};

use super::chart::{Series, bar, chart, percent};
use super::tables::{Noise, worst};
use super::template::{badge, number, or_why, prose, row};
use crate::explanation::blame::{Blame, LayerError, Origin};
use crate::explanation::findings::{Finding, FindingKind, Findings};
use crate::explanation::report::{Drift, Report};
use crate::graph::Pass;
use crate::numbers::figure;
use crate::support::key::Role;

/// How many operations are listed for one element, and how many results for one finding.
const SHOWN: usize = 6;

/// Their errors are as large as they are and mean nothing, so they are never "the worst".
pub(super) fn noise(findings: Option<&Findings>) -> Noise {
    let noisy = findings.into_iter().flat_map(|all| all.of_kind(FindingKind::NoiseGradient));
    noisy.filter(|own| !own.is_alarming).flat_map(|own| own.affects.clone()).collect()
}

pub(super) fn findings(findings: &Findings) -> Value {
    let one = |finding: &Finding| {
        json!({
            "kind": finding.kind.to_string(),
            "count": finding.count,
            "is_certain": finding.is_certain,
            "summary": prose(&finding.summary),
            "place": finding.place.as_ref().map(|place| prose(&place.to_string())),
            "affects": finding.affects[..finding.affects.len().min(SHOWN)],
            "more": finding.affects.len().saturating_sub(SHOWN),
        })
    };
    let (alarming, others) = findings.split_at(findings.alarming().len());
    let groups = others.chunk_by(|a, b| a.kind == b.kind).map(|alike| {
        json!({ "kind": alike[0].kind.to_string(), "all": alike.iter().map(one).collect::<Value>() })
    });
    json!({
        "alarming": alarming.iter().map(one).collect::<Value>(),
        "informative": groups.collect::<Value>(),
    })
}

pub(super) fn layers(layers: &[LayerError]) -> Value {
    if layers.is_empty() {
        return Value::Null;
    }
    // A format's last cast of an output comes after the backward pass.
    let mut layers: Vec<&LayerError> = layers.iter().collect();
    layers.sort_by_key(|own| own.place.pass == Pass::Backward);
    let labels = labels(&layers);
    let relative =
        |own: &LayerError| if own.error == 0.0 { 0.0 } else { own.error / own.magnitude };
    let pass =
        |own: &LayerError| if own.place.pass == Pass::Backward { "backward" } else { "forward" };
    let series = |name, pass| {
        let own = layers.iter().enumerate().filter(|(_, own)| own.place.pass == pass);
        let points = own.map(|(at, own)| (at, relative(own))).collect();
        Series { name, points, print: figure::nearest }
    };
    let series = [series("forward pass", Pass::Forward), series("backward pass", Pass::Backward)];
    let rows = layers.iter().zip(&labels).map(|(own, label)| {
        let share = json!({ "text": figure::nearest(relative(own)), "bar": bar(relative(own)) });
        let [largest, error] = [own.magnitude, own.error].map(|x| number(figure::nearest(x)));
        row(label, vec![largest, error, share, badge(pass(own), "")])
    });
    json!({
        "chart": chart("Relative error by layer", &series, "", &labels, 20),
        "table": {
            "header": ["layer", "largest", "error", "relative", "pass"],
            "rows": rows.collect::<Value>(),
        },
    })
}

/// What runs in the model itself goes by its built-in, or by the layer before it. An imported node
/// has its module before its name.
fn labels(layers: &[&LayerError]) -> Vec<String> {
    let mut before = None;
    let label = |own: &&LayerError| match (&*own.place.layer, own.place.within, &before) {
        ("", Some(built_in), _) => built_in.into(),
        ("", None, Some(layer)) => format!("after {layer}"),
        ("", None, None) => "model".into(),
        (layer, ..) => {
            before = Some(own.place.layer.clone());
            match own.place.module().filter(|path| own.place.is_imported() && !path.is_empty()) {
                Some(module) => format!("{module}: {layer}"),
                None => layer.into(),
            }
        }
    };
    layers.iter().map(label).collect()
}

pub(super) fn curve(curve: &[Drift]) -> Value {
    if curve.len() < 2 {
        return Value::Null;
    }
    let series = |name, of: fn(&Drift) -> f64, print: fn(f64) -> String| Series {
        name,
        points: curve.iter().map(of).enumerate().collect(),
        print,
    };
    let mut all = vec![series("upper bound", |drift| drift.error, figure::up)];
    if curve.iter().any(|drift| drift.error_lower > 0.0) {
        all.push(series("lower bound", |drift| drift.error_lower, figure::down));
    }
    let labels: Vec<String> = (1..=curve.len()).map(|step| step.to_string()).collect();
    chart("Largest error of a parameter after each step", &all, "step ", &labels, 10)
}

pub(super) fn blame(report: &Report, noise: &Noise) -> Vec<Value> {
    let groups = [
        ("Output", super::tables::OUTPUTS),
        ("Gradient", Role::is_gradient),
        ("Update", |role| role == Role::Updated),
    ];
    let of_group = |(title, group)| {
        let (key, _) = worst(report, group, noise).filter(|(_, tensor)| tensor.error() > 0.0)?;
        let found = or_why(report.blame(key).map(|blame| element(&blame)));
        Some(json!({ "title": title, "key": key.as_str(), "found": found }))
    };
    groups.into_iter().filter_map(of_group).collect()
}

fn element(blame: &Blame) -> Value {
    let shares = blame.shares.iter().map(|share| {
        let exposure = share.cancellation.as_ref().map(|by| prose(&by.to_string()));
        (share.effect, share.origin == Origin::Declared, share.source(), exposure)
    });
    let branches = blame.branches.iter().map(|own| (own.effect, false, own.source(), None));
    let mut all: Vec<_> = shares.chain(branches).collect();
    all.sort_by(|a, b| b.0.abs().total_cmp(&a.0.abs()));
    let largest = all.first().map_or(0.0, |first| first.0.abs());
    let error = blame.error.unwrap_or(0.0);
    let shown = all.iter().take(SHOWN).take_while(|own| own.0.abs() >= largest / 100.0).count();
    let rows = all[..shown].iter().map(|(effect, is_declared, source, exposure)| {
        let has_share = error != 0.0 && !is_declared;
        json!({
            "effect": if *is_declared { format!("±{effect:.2e}") } else { format!("{effect:+.2e}") },
            "share": has_share.then(|| format!("{:.0}%", 100.0 * effect / error)),
            "bar": percent(effect.abs() / largest),
            "opposes": has_share && effect.signum() != error.signum(),
            "source": prose(source),
            "exposure": exposure,
        })
    });
    json!({
        "index": (!blame.index.is_empty()).then(|| format!("{:?}", blame.index)),
        "computed": figure::nearest(blame.computed),
        "error": blame.error.map(|error| format!("{error:+.2e}")),
        "bound": figure::up(blame.bound),
        "cause": blame.cause.as_ref().map(|cause| prose(&cause.to_string())),
        "rows": rows.collect::<Value>(),
        "more": all.len() - shown,
        "unexplained": figure::nearest(blame.unexplained),
    })
}
