//! ONNX's own node tests, from the folder that `ULPINE_ONNX_NODES` names: `backend/test/data/node`
//! in the `onnx` wheel. Each case must agree or be refused by name.

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use ulpine::ndarray::ArrayD;
use ulpine::onnx::{ElementType, OnnxContext, OnnxModel, Port, read_tensor};
use ulpine::profile::Format;
use ulpine::{Approx, Bound, Bounded, Error, Evaluate};

/// Fewer than this means that an operator has been lost.
const LEAST_PASSED: usize = 1550;

/// Of a difference, relative to the element or to 1.
const STEP: f64 = 1e-6;

enum Verdict {
    /// With the elements that were bounded, and the slopes that were compared.
    Passed([usize; 2]),
    /// It is refused because a float input decides a shape, and passes with that as an initializer.
    PassedIfStored,
    Refused(String),
}

type Inputs = BTreeMap<String, Approx>;

/// How far a result may be from the one that a case expects.
#[derive(Clone, Copy)]
struct Tolerance {
    absolute: f64,
    relative: f64,
}

impl Tolerance {
    /// That of `onnx.backend.test.runner`, but for two cases that expect 1.9e-7 for an exact 0.
    fn new(case: &Path, element: ElementType) -> Self {
        let is_noisy =
            ["test_dft_inverse", "test_dft_inverse_opset19"].map(|own| case.ends_with(own));
        let absolute = if is_noisy.contains(&true) { 1e-6 } else { 1e-7 };
        match element {
            ElementType::Float(Format::BF16) => Self { absolute, relative: 1.0 / 64.0 },
            ElementType::Float(_) => Self { absolute, relative: 1e-3 },
            _ => Self { absolute: 0.0, relative: 0.0 },
        }
    }

    fn at(self, expected: f64) -> f64 {
        self.absolute + self.relative * expected.abs()
    }
}

fn field(tag: u8, content: &[u8]) -> Vec<u8> {
    let (mut bytes, mut len) = (vec![tag << 3 | 2], content.len());
    while len >= 128 {
        bytes.push(len as u8 | 128);
        len >>= 7;
    }
    [&bytes[..], &[len as u8], content].concat()
}

/// The case with its inputs after the first as initializers, as real files hold scales and sizes.
fn with_stored_operands(case: &Path) -> PathBuf {
    let mut bytes = std::fs::read(case.join("model.onnx")).unwrap();
    let tensors = (1..).map_while(|index| std::fs::read(data(case, "input", index)).ok());
    // A second `graph` is merged into the first.
    tensors.for_each(|tensor| bytes.extend(field(7, &field(5, &tensor))));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("with_stored_operands.onnx");
    std::fs::write(&path, bytes).unwrap();
    path
}

fn data(case: &Path, side: &str, index: usize) -> PathBuf {
    case.join(format!("test_data_set_0/{side}_{index}.pb"))
}

fn run(case: &Path, file: &Path) -> Result<Verdict, String> {
    let model = match OnnxModel::load(file) {
        Err(Error::Unsupported(list)) => return Ok(Verdict::Refused(list.join("; "))),
        other => other.map_err(|error| error.to_string())?,
    };
    let tensor = |side, index| read_tensor(data(case, side, index)).unwrap();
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
        let tolerance = Tolerance::new(case, port.element);
        agree(&folded.unwrap_or_else(|| own[&key].values()), &expected, tolerance)?;
        if own.contains_key(&key) {
            bounded += enclose([&narrow[&key], &wide[&key]], &expected, tolerance)?;
        }
    }
    Ok(Verdict::Passed([bounded, slopes(&model, &context, &inputs)?]))
}

fn agree(found: &ArrayD<f64>, expected: &ArrayD<f64>, tolerance: Tolerance) -> Result<(), String> {
    if found.shape() != expected.shape() {
        return Err(format!("shape {:?} for {:?}", found.shape(), expected.shape()));
    }
    let differs = |&(&x, &y): &(&f64, &f64)| {
        let is_near = y.is_finite() && (x - y).abs() <= tolerance.at(y);
        !(x == y || is_near || (x.is_nan() && y.is_nan()))
    };
    found.iter().zip(expected).find(differs).map_or(Ok(()), |(x, y)| Err(format!("{x} for {y}")))
}

/// The enclosures from f32 and from f64 must meet each other, and reach ONNX's value within its
/// tolerance. Gives the number of elements that have both.
fn enclose(
    runs: [&Bounded; 2],
    expected: &ArrayD<f64>,
    tolerance: Tolerance,
) -> Result<usize, String> {
    let [a, b] = runs.map(|run| run.values().into_iter().zip(run.bounds()));
    let mut count = 0;
    for (((a, ra), (b, rb)), &y) in a.zip(b).zip(expected) {
        if (ra + rb + y).is_finite() {
            let reaches = |x: f64, r: f64| (x - y).abs() <= r + tolerance.at(y);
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
    // A cast to f32 inside an f64 model makes a staircase, and so does a float of 8 or 4 bits.
    let is_small = |port: &Port| matches!(port.element, ElementType::Small(_));
    if model.inputs().iter().chain(model.outputs()).any(is_small)
        || context.notes().iter().any(|note| note.contains("mixes"))
    {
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
    let attempt = |case: &Path, file: &Path| {
        catch_unwind(|| run(case, file)).unwrap_or(Err("a panic".into()))
    };
    let verdict = |case: &PathBuf| match attempt(case, &case.join("model.onnx"))? {
        Verdict::Refused(why) if why.contains("with that value fixed") => {
            Ok(match attempt(case, &with_stored_operands(case))? {
                Verdict::Refused(why) => Verdict::Refused(why),
                _ => Verdict::PassedIfStored,
            })
        }
        other => Ok::<_, String>(other),
    };
    let verdicts: Vec<_> = cases.iter().map(verdict).collect();

    let (mut passed, mut bounded, mut slopes, mut failed) = (0, 0, 0, Vec::new());
    let mut if_stored = 0;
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
            Ok(Verdict::PassedIfStored) => if_stored += 1,
            Err(why) => failed.push(format!("{name}: {why}")),
        }
    }
    let refused = cases.len() - passed - failed.len();
    println!(
        "{passed} passed, {refused} refused, of which {if_stored} pass with their sizes stored; \
         {bounded} elements enclosed, {slopes} slopes compared"
    );
    assert!(failed.is_empty(), "{} failed:\n{}", failed.len(), failed.join("\n"));
    assert!(passed >= LEAST_PASSED && if_stored >= 20 && bounded > 100_000 && slopes > 1000);
}
