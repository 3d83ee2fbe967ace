//! Judges what the scripts in `oracles/judge` wrote to the folder `$CANDIDATES`.

mod products;
mod twins;

use std::path::{Path, PathBuf};

use ulpine::judge::{Candidate, Judgement, Verdict};
use ulpine::onnx::OnnxModel;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine::shape::Last;
use ulpine::{Feed, Forward, Result, read_npy};

/// The judgements of one run: without intermediates, and with them. They are strict, since these
/// runs also show that the profile covers the runtimes.
fn both(subject: &impl Evaluate, folder: &Path) -> Result<[Judgement; 2]> {
    let judge = |file| subject.judge_strictly(&Candidate::load(folder.join(file))?, &profile());
    Ok([judge("whole")?, judge("pieces")?])
}

fn step<M, S>(folder: &Path) -> Result<[Judgement; 2]>
where
    M: Init + Forward<Output = Tensor<S>>,
    S: Last,
    Approx: Feed<M::Input> + Feed<Indices<S::Leading>>,
{
    let (mut model, mut optimizer) = (M::seeded(0), Optimizer::new(Adam::default())?);
    if folder.join("training").exists() {
        Checkpoint::new(folder.join("training")).load_training(&mut model, &mut optimizer)?;
    } else {
        Checkpoint::new(folder.join("weights")).load(&mut model)?;
    }
    let context = model.training_context(&read_npy(folder.join("x.npy"))?, optimizer.updates())?;
    let backward = context.loss(cross_entropy, &read_npy(folder.join("labels.npy"))?)?;
    both(&backward.descend(&optimizer)?, folder)
}

fn judge(name: &str) -> [Judgement; 2] {
    let folder = &root().join(name);
    let onnx = || {
        let inputs = [("x".into(), read_npy(folder.join("x.npy"))?)];
        both(&OnnxModel::load(folder.join("model.onnx"))?.context(inputs.into())?, folder)
    };
    let judged = match name.split('-').collect::<Vec<_>>()[..] {
        ["onnx", ..] => onnx(),
        [_, "mlp", _] => step::<twins::Mlp, _>(folder),
        [_, "cnn", _] => step::<twins::Cnn, _>(folder),
        _ => step::<twins::Transformer, _>(folder),
    };
    judged.unwrap_or_else(|error| panic!("{name}: {error}"))
}

fn root() -> PathBuf {
    std::env::var_os("CANDIDATES").expect("`CANDIDATES` must name the folder").into()
}

/// The one that is meant to cover the runs.
fn profile() -> Profile {
    Profile::named(&std::fs::read_to_string(root().join("profile")).unwrap()).unwrap()
}

/// Each thread gets a pool of its own, so that no run waits inside another.
fn on_every_core<T: Sync, U: Send>(items: &[T], work: impl Fn(&T) -> U + Sync) -> Vec<U> {
    let share = items.len().div_ceil(std::thread::available_parallelism().unwrap().get());
    let alone = |items: &[T]| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
        pool.install(|| items.iter().map(&work).collect::<Vec<U>>())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = items.chunks(share).map(|own| scope.spawn(|| alone(own))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

/// The largest error in `judgement` over that of honest runs, and its tensor.
fn farthest(judgement: &Judgement) -> (f64, &str) {
    let each = judgement.tensors().iter().flat_map(|own| {
        [&own.whole, &own.given_inputs].map(|view| (view.times_honest.unwrap_or(0.0), &*own.key))
    });
    each.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap()
}

#[test]
#[ignore = "needs the candidates of PyTorch and ONNX Runtime"]
fn planted_faults_are_caught_and_placed() {
    let faults = [
        ("transformer-gelu_backward", "grad/named/blocks.0.wide"),
        ("transformer-layer_norm_epsilon", "named/blocks.0.normed1"),
        ("mlp-tf32_operands", "named/square"),
        ("mlp-transposed_weight", "named/square"),
        ("mlp-dropped_term", "named/square"),
        ("mlp-no_bias_correction", "updated/first.weight"),
    ];
    for (fault, key) in faults {
        let [whole, pieces] = judge(&format!("fault-{fault}"));
        let (verdict, times) = (whole.verdict(), farthest(&whole).0);
        println!("{fault}: {verdict} whole, at {times:.0} times honest runs");
        assert!(verdict > Verdict::Consistent, "{whole}");
        let culprit = pieces.first_wrong().unwrap();
        println!("  {culprit}");
        assert_eq!((&*culprit.key, culprit.verdict), (key, Verdict::Impossible), "{pieces}");
        let hint = pieces.explained_by().map(|profile| &*profile.name);
        assert_eq!(hint, fault.contains("tf32").then_some("tf32-nearest"), "{pieces}");
        // TF32 in one layer of four is not what any profile does to the whole model.
        assert!(whole.explained_by().is_none(), "{whole}");
    }
}

#[test]
#[ignore = "needs the candidates of PyTorch and ONNX Runtime"]
fn honest_runs_are_not_accused() {
    let folders = root().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    let mut names: Vec<String> = folders.map(|name| name.into_string().unwrap()).collect();
    names.retain(|name| name.starts_with("pytorch-") || name.starts_with("onnx-"));
    let assess = |name: &String| {
        let judgements = judge(name);
        for judgement in judgements.iter().filter(|judgement| !judgement.passes()) {
            println!("{name}: {judgement}\n");
        }
        let (times, key) =
            judgements.iter().map(farthest).max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        let tensors = judgements[1].tensors();
        let out_of_reach = tensors.iter().filter(|own| own.is_out_of_reach()).count();
        let verdict = judgements[0].verdict().max(judgements[1].verdict());
        (verdict, times, format!("{name}, {key}"), [tensors.len(), out_of_reach])
    };
    let mut runs: Vec<_> = on_every_core(&names, assess);
    runs.sort_by(|a, b| b.1.total_cmp(&a.1));
    let [inconclusive, suspicious, impossible] =
        [Verdict::Inconclusive, Verdict::Suspicious, Verdict::Impossible]
            .map(|verdict| runs.iter().filter(|run| run.0 == verdict).count());
    let [tensors, out_of_reach] = [0, 1].map(|i| runs.iter().map(|run| run.3[i]).sum::<usize>());
    println!("{} honest runs", runs.len());
    println!("{inconclusive} inconclusive, {suspicious} suspicious, {impossible} impossible");
    println!("Given intermediates, {out_of_reach} of {tensors} tensors are out of reach");
    println!("The median run's worst element is {:.1} times honest runs", runs[runs.len() / 2].1);
    runs.iter().take(5).for_each(|(_, times, place, _)| println!("  {times:.1} in {place}"));
    assert!(impossible == 0 && suspicious <= runs.len() / 100);
    // With the largest inputs a softmax saturates, and the gradients before it lose their digits.
    assert!(inconclusive <= runs.len() / 40);
}

#[test]
#[ignore = "writes the profile for `oracles/judge/function_accuracy.py`"]
fn the_profile_is_saved_as_it_is() {
    let json = serde_json::to_string(&profile()).unwrap();
    assert_eq!(serde_json::from_str::<Profile>(&json).unwrap(), profile());
    std::fs::write(root().join("profile.json"), json).unwrap();
}
