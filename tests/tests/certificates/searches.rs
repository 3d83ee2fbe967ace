//! No search breaks a bound. With `--nocapture`, each prints rows of the table in `docs/figures.md`.

use std::path::Path;

use ndarray::{Array1, Array2};
use serde_json::json;
use ulpine::Result;
use ulpine::certificate::InputBox;
use ulpine::prelude::*;
use ulpine::profile::{Profile, Underflow};
use ulpine_examples::fashion_mnist;

use crate::models::{Small, Smooth, all_small_networks, backward, square};
use crate::search::{Found, Listed, Search};

fn flushing() -> Profile {
    Profile { name: "flushing".into(), underflow: Underflow::Flush, ..Profile::any_order() }
}

/// Under Ulpine's profile, any order, any order with flushing, and then `others`.
fn search_all<E: Listed>(name: &str, search: &Search<E>, others: &[Profile]) -> Vec<Found> {
    let profiles = [Profile::ulpine(), Profile::any_order(), flushing()];
    let run = |profile: &Profile| {
        let found = search.run(profile);
        println!("| {name} | `{}` | {found} |", profile.name);
        assert!(found.worst > 0.0);
        found
    };
    profiles.iter().chain(others).map(run).collect()
}

/// Leaves the weights and the any-order bounds for `oracles/pytorch/check_ranges.py`.
fn for_runtimes<E: Listed>(name: &str, model: &impl Model, search: &Search<E>) -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("for_runtimes");
    std::fs::create_dir_all(&folder).unwrap();
    let json = json!({ "ends": search.ends, "limits": search.limits(&Profile::any_order()) });
    std::fs::write(folder.join(name).with_extension("json"), json.to_string()).unwrap();
    Checkpoint::new(folder.join(name).with_extension("safetensors")).save(model)
}

fn row(values: &[f32]) -> Array2<f32> {
    Array2::from_shape_vec((1, values.len()), values.into()).unwrap()
}

#[test]
fn every_small_network() -> Result<()> {
    let model = Small::seeded(0);
    let at = |point: &[f32]| {
        let mut context = model.at([point[0], point[1]]);
        let matrix = |part: &[f32], rows| {
            Approx::new(&row(part).to_shape((rows, part.len() / rows)).unwrap())
        };
        context.param.hidden.weight = matrix(&point[2..8], 3);
        context.param.out.weight = matrix(&point[8..11], 1);
        context.param.hidden.bias = Approx::new(&Array1::from(point[11..14].to_vec()));
        context.param.out.bias = Approx::new(&Array1::from(point[14..].to_vec()));
        context
    };
    let ends = [vec![[-1.0, 1.0]; 11], vec![[-0.25, 0.25]; 4]].concat();
    let search =
        Search { inputs: all_small_networks(), ends, at: &at, tries: 1000, exact_every: 4 };
    let found = search_all("2-3-1, any weights", &search, &[Profile::tf32(), Profile::bf16()]);
    assert!(found.iter().all(|found| found.bound < 20.0 * found.worst));
    for_runtimes("small", &model, &search)
}

#[test]
fn one_small_network_in_cells() {
    let model = Small::seeded(0);
    let at = |point: &[f32]| model.at([point[0], point[1]]);
    let ends = vec![[-1.0, 1.0]; 2];
    let search = Search { inputs: square(), ends, at: &at, tries: 500, exact_every: 4 };
    search_all("2-3-1, fixed weights", &search, &[]);
}

#[test]
fn a_small_network_among_the_subnormals() {
    let mut model = Small::seeded(0);
    (model.hidden.bias, model.out.bias) = (Param::filled(0.0), Param::filled(0.0));
    let at = |point: &[f32]| model.at([point[0], point[1]]);
    let end = 4.0 * f32::MIN_POSITIVE;
    let inputs = InputBox::new().range("x", f64::from(-end)..=f64::from(end));
    let search = Search { inputs, ends: vec![[-end, end]; 2], at: &at, tries: 200, exact_every: 4 };
    let found = search_all("2-3-1, inputs near 1e-38", &search, &[]);
    assert!(found[2].worst > 1e3 * found[1].bound, "flushing must have been tried");
}

#[test]
fn a_smooth_network_with_its_gradients_and_updates() -> Result<()> {
    let (model, optimizer) =
        (Smooth::seeded(0), Optimizer::new(Sgd { rate: 0.1, weight_decay: 0.0 })?);
    let at = |point: &[f32]| model.context(&row(point)).unwrap();
    let ends = vec![[-1.0, 1.0]; 4];
    let search = Search { inputs: square(), ends, at: &at, tries: 200, exact_every: 50 };
    search_all("4-8-3, output", &search, &[]);
    for_runtimes("smooth", &model, &search)?;

    let (inputs, ends) = (InputBox::new().range("x", 0.5..=0.625), vec![[0.5, 0.625]; 8]);
    let at = |point: &[f32]| backward(&model, point);
    let search =
        Search { inputs: inputs.clone(), ends: ends.clone(), at: &at, tries: 50, exact_every: 50 };
    search_all("4-8-3, gradients", &search, &[]);
    let at = |point: &[f32]| backward(&model, point).descend(&optimizer).unwrap();
    search_all(
        "4-8-3, SGD step",
        &Search { inputs, ends, at: &at, tries: 50, exact_every: 50 },
        &[],
    );
    Ok(())
}

/// The model of the `fashion` example.
#[derive(Model, Init)]
struct Fashion {
    hidden: Linear<784, 64>,
    out: Linear<64, 10>,
}

#[forward]
impl Fashion {
    fn forward(&self, images: Tensor![Batch; 784]) -> Tensor![Batch; 10] {
        self.out.forward(self.hidden.forward(images).relu())
    }
}

#[test]
fn fashion_after_500_steps() -> Result<()> {
    let (mut model, (training, _)) = (Fashion::seeded(0), fashion_mnist::load());
    ulpine_examples::train(
        &mut model,
        fashion_mnist::batches(&training, 32, 0),
        cross_entropy,
        500,
    )?;
    let at = |point: &[f32]| model.context(&row(point)).unwrap();
    let (inputs, ends) = (InputBox::new().range("images", 0.0..=1.0), vec![[0.0, 1.0]; 784]);
    let search = Search { inputs, ends, at: &at, tries: 150, exact_every: 150 };
    let found = search_all("`fashion`, logits", &search, &[]);
    assert!(found[0].bound < found[1].bound && found[1].bound < 0.02);
    for_runtimes("fashion", &model, &search)
}
