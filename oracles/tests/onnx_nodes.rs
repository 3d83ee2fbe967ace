//! ONNX's own node tests, from the folder that `ULPINE_ONNX_NODES` names: `backend/test/data/node`
//! in the `onnx` wheel. Each case must agree or be refused by name.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use ulpine::ndarray::ArrayD;
use ulpine::onnx::{ElementType, OnnxContext, OnnxModel, read_tensor};
use ulpine::profile::Format;
use ulpine::{Approx, Bound, Bounded, Error, Evaluate};

/// Fewer than this means that an operator has been lost.
const LEAST_PASSED: usize = 1280;

/// Of a difference, relative to the element or to 1.
const STEP: f64 = 1e-6;

enum Verdict {
    /// With the elements that were bounded, and the slopes that were compared.
    Passed([usize; 2]),
    Refused(String),
}

type Inputs = BTreeMap<String, Approx>;

/// The tolerance of `onnx.backend.test.runner`.
fn tolerance(element: ElementType, expected: f64) -> f64 {
    match element {
        ElementType::Float(Format::BF16) => 1e-7 + expected.abs() / 64.0,
        ElementType::Float(_) => 1e-7 + 1e-3 * expected.abs(),
        _ => 0.0,
    }
}

fn run(case: &Path) -> Result<Verdict, String> {
    let model = match OnnxModel::load(case.join("model.onnx")) {
        Err(Error::Unsupported(list)) => return Ok(Verdict::Refused(list.join("; "))),
        other => other.map_err(|error| error.to_string())?,
    };
    let tensor =
        |side, index| read_tensor(case.join(format!("test_data_set_0/{side}_{index}.pb"))).unwrap();
    let named = model.inputs().iter().enumerate();
    let inputs: Inputs = named.map(|(i, port)| (port.name.clone(), tensor("input", i))).collect();
    let context = match model.context(inputs.clone()).map_err(|error| error.to_string()) {
        Err(why) if why.starts_with("node `") && why.contains("supported") => {
            return Ok(Verdict::Refused(why));
        }
        other => other?,
    };

    let narrow = context.bounds::<f32>(Bound::Tight).map_err(|error| error.to_string())?;
    let wide = context.bounds::<f64>(Bound::Tight).map_err(|error| error.to_string())?;
    let own = if context.format() == Format::F64 { &wide } else { &narrow };
    let mut bounded = 0;
    for (index, port) in model.outputs().iter().enumerate() {
        let (key, expected) = (format!("output/{}", port.name), tensor("output", index).values());
        let folded = context.folded_outputs().get(&port.name).map(Approx::values);
        agree(&folded.unwrap_or_else(|| own[&key].values()), &expected, port.element)?;
        if own.contains_key(&key) {
            bounded += enclose([&narrow[&key], &wide[&key]], &expected, port.element)?;
        }
    }
    Ok(Verdict::Passed([bounded, slopes(&model, &context, &inputs)?]))
}

fn agree(found: &ArrayD<f64>, expected: &ArrayD<f64>, element: ElementType) -> Result<(), String> {
    if found.shape() != expected.shape() {
        return Err(format!("shape {:?} for {:?}", found.shape(), expected.shape()));
    }
    let differs = |&(&x, &y): &(&f64, &f64)| {
        let is_near = y.is_finite() && (x - y).abs() <= tolerance(element, y);
        !(x == y || is_near || (x.is_nan() && y.is_nan()))
    };
    found.iter().zip(expected).find(differs).map_or(Ok(()), |(x, y)| Err(format!("{x} for {y}")))
}

/// The enclosures from f32 and from f64 must meet each other, and reach ONNX's value within its
/// tolerance. Gives the number of elements that have both.
fn enclose(
    runs: [&Bounded; 2],
    expected: &ArrayD<f64>,
    element: ElementType,
) -> Result<usize, String> {
    let [a, b] = runs.map(|run| run.values().into_iter().zip(run.bounds()));
    let mut count = 0;
    for (((a, ra), (b, rb)), &y) in a.zip(b).zip(expected) {
        if (ra + rb + y).is_finite() {
            let reaches = |x: f64, r: f64| (x - y).abs() <= r + tolerance(element, y);
            if (a - b).abs() > (ra + rb).next_up() || !reaches(a, ra) || !reaches(b, rb) {
                return Err(format!("{a} ± {ra} and {b} ± {rb} for {y}"));
            }
            count += 1;
        }
    }
    Ok(count)
}

/// Compares the gradient in f64 with differences, at a few elements of each float input. Gives
/// the number compared, which leaves out those at a kink or a jump.
fn slopes(model: &OnnxModel, context: &OnnxContext, inputs: &Inputs) -> Result<usize, String> {
    let (Ok(shape), Format::F32 | Format::F64) = (context.cotangent_shape(), context.format())
    else {
        return Ok(0);
    };
    // A cast to f32 inside an f64 model makes a staircase.
    if context.notes().iter().any(|note| note.contains("mixes")) {
        return Ok(0);
    }
    let weights = (0..shape.iter().product()).map(|i: usize| (i * 37 % 17) as f64 / 8.0 - 0.9375);
    let cotangent = ArrayD::from_shape_vec(shape, weights.collect()).unwrap();
    let results = context.backward(&Approx::new(&cotangent)).unwrap().runtime::<f64>().unwrap();
    let first = format!("output/{}", model.outputs()[0].name);
    let mut count = 0;
    for port in model.inputs().iter().filter(|port| port.element.is_float()) {
        let (values, gradient) =
            (inputs[&port.name].values::<f64>(), results.get(&format!("grad/input/{}", port.name)));
        for at in (0..values.len()).rev().step_by(values.len() / 3 + 1) {
            let x = values.as_slice().unwrap()[at];
            let difference = |step: f64| {
                let (mut values, mut inputs) = (values.clone(), inputs.clone());
                let moved = f64::from((x + step * x.abs().max(1.0)) as f32);
                values.as_slice_mut().unwrap()[at] = moved;
                inputs.insert(port.name.clone(), Approx::new(&values));
                let output = model
                    .context(inputs)
                    .unwrap()
                    .runtime::<f64>()
                    .unwrap()
                    .remove(&first)
                    .unwrap();
                ((output - &results[&first]) * &cotangent).sum() / (moved - x)
            };
            let [below, above] = [-STEP, STEP].map(difference);
            let found = gradient.map_or(0.0, |gradient| gradient.as_slice().unwrap()[at]);
            let allowed = 1e-4 * above.abs() + 1e-6;
            let is_jump = (above * STEP).abs() > 0.1;
            if (above - below).abs() <= allowed && !is_jump {
                if ((above + below) / 2.0 - found).abs() > allowed || found.is_nan() {
                    return Err(format!(
                        "the slope by {}[{at}] is {found}, not {above}",
                        port.name
                    ));
                }
                count += 1;
            }
        }
    }
    Ok(count)
}

#[test]
fn each_case_passes_or_is_refused_by_name() {
    let folder = std::env::var("ULPINE_ONNX_NODES").expect("ULPINE_ONNX_NODES must name the cases");
    let mut cases: Vec<PathBuf> =
        std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    cases.sort();
    let verdict = |case: &PathBuf| catch_unwind(|| run(case)).unwrap_or(Err("a panic".into()));
    let verdicts: Vec<_> = cases.iter().map(verdict).collect();

    let (mut passed, mut bounded, mut slopes, mut failed) = (0, 0, 0, Vec::new());
    for (case, verdict) in cases.iter().zip(verdicts) {
        let name = case.file_name().unwrap().display();
        match verdict {
            Ok(Verdict::Passed([own, compared])) => {
                (passed, bounded, slopes) = (passed + 1, bounded + own, slopes + compared);
            }
            Ok(Verdict::Refused(why)) if std::env::var_os("ULPINE_ONNX_LIST").is_some() => {
                println!("{name}: {why}")
            }
            Ok(Verdict::Refused(_)) => {}
            Err(why) => failed.push(format!("{name}: {why}")),
        }
    }
    let refused = cases.len() - passed - failed.len();
    println!(
        "{passed} passed, {refused} refused; {bounded} elements enclosed, {slopes} slopes compared"
    );
    assert!(failed.is_empty(), "{} failed:\n{}", failed.len(), failed.join("\n"));
    assert!(passed >= LEAST_PASSED && bounded > 100_000 && slopes > 1000);
}
