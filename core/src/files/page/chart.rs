//! Line charts with a logarithmic scale, as positions in percent.

use serde_json::{Value, json};

use crate::numbers::scalar::Scalar;

/// With more points than this, only the lines are drawn.
const MARKED: usize = 150;
const MOST_GRID_LINES: i32 = 8;

/// One line. A 0 lies on the lower edge, and an infinity on the upper one.
pub(super) struct Series {
    pub name: &'static str,
    /// Each value, after its place along the horizontal axis.
    pub points: Vec<(usize, f64)>,
    /// Writes a value for its tooltip.
    pub print: fn(f64) -> String,
}

/// `labels` has one for each place, of which about `shown` are shown. Tooltips have `noun`
/// before the label.
pub(super) fn chart(
    title: &str,
    series: &[Series],
    noun: &str,
    labels: &[String],
    shown: usize,
) -> Value {
    let values = || series.iter().flat_map(|own| &own.points).map(|&(_, value)| value);
    let exponents = || values().filter(|&x| x > 0.0 && x.is_finite()).map(log10);
    let low = exponents().reduce(f64::min).map_or(-8, |x| x.floor() as i32);
    let high = exponents().reduce(f64::max).map_or(-7, |x| x.ceil() as i32).max(low + 1);
    let spacing = (high - low - 1) / MOST_GRID_LINES + 1;
    let decades = (low..high + spacing).step_by(spacing as usize);
    let mut grid: Vec<String> = decades.map(|decade| format!("1e{decade}")).collect();
    let has_zero = values().any(|x| x == 0.0);
    if has_zero {
        grid.insert(0, "0".into());
    }
    if values().any(|x| !x.is_finite()) {
        grid.push("∞".into());
    }
    let height = |line: f64| percent(1.0 - line / (grid.len() - 1) as f64);
    let y = |value: f64| match value {
        0.0 => height(0.0),
        _ if !value.is_finite() => 0.0,
        _ => height((log10(value) - f64::from(low)) / f64::from(spacing) + f64::from(has_zero)),
    };
    let x = |at: usize| percent((at as f64 + 0.5) / labels.len() as f64);

    let lines = series.iter().filter(|own| !own.points.is_empty()).map(|line| {
        let points = || line.points.iter().copied();
        let path = Vec::from_iter(points().map(|(at, value)| format!("{},{}", x(at), y(value))));
        let marks = points().filter(|_| labels.len() <= MARKED).map(|(at, value)| {
            let tooltip = format!("{noun}{}: {}", labels[at], (line.print)(value));
            json!({ "x": x(at), "y": y(value), "tooltip": tooltip })
        });
        json!({ "name": line.name, "path": path.join(" "), "marks": marks.collect::<Value>() })
    });
    let spacing = round_spacing(labels.len().div_ceil(shown));
    let ticks = labels.iter().enumerate().filter(|(at, _)| (at + 1) % spacing == 0);
    let longest = ticks.clone().map(|(_, label)| shortened(label).chars().count()).max();
    let ticks = ticks.map(|(at, label)| json!({ "x": x(at), "label": shortened(label) }));
    let grid =
        (0..).zip(&grid).map(|(line, label)| json!({ "y": height(line.into()), "label": label }));
    json!({
        "title": title,
        "grid": grid.collect::<Value>(),
        "lines": lines.collect::<Value>(),
        "longest_label": longest.unwrap_or(0),
        "ticks": ticks.collect::<Value>(),
    })
}

/// The length of a bar for a relative error, from 1e-9 to 1.
pub(super) fn bar(relative_error: f64) -> f64 {
    percent((1.0 + log10(relative_error) / 9.0).clamp(0.0, 1.0))
}

pub(super) fn percent(share: f64) -> f64 {
    (share * 1e4).round() / 100.0
}

fn log10(x: f64) -> f64 {
    Scalar::ln(&x) * std::f64::consts::LOG10_E
}

/// The first of 1, 2, 5, 10, 20 and so on that is at least `least`.
fn round_spacing(least: usize) -> usize {
    let all = (0..).flat_map(|zeros| [1, 2, 5].map(|digit| digit * 10_usize.pow(zeros)));
    all.into_iter().find(|&spacing| spacing >= least).unwrap_or(least)
}

/// The two ends of a long name.
fn shortened(label: &str) -> String {
    const END: usize = 10;
    match &label.chars().collect::<Vec<_>>()[..] {
        all if all.len() > 2 * END + 1 => {
            all[..END].iter().chain(&['…']).chain(&all[all.len() - END..]).collect()
        }
        _ => label.into(),
    }
}
