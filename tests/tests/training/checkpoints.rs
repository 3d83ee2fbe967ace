//! Saving, loading and resuming.

use std::path::Path;

use ndarray::{Array1, array};
use ulpine::prelude::*;
use ulpine::{Result, Scalar};
use ulpine_tests::assert_mentions;

use crate::files::{file_of, fixture};
use crate::net::{Net, RECIPES, assert_ends_like, batch, optimizer, snapshot};

fn assert_resumes<S: Scalar>(recipe: &str) -> Result<()> {
    let (mut net, mut unbroken) = (Net::start().with_dropout(), optimizer(recipe));
    net.mix.freeze();
    net.train::<S>(0..2, &mut unbroken);
    net.mix.unfreeze();
    let file = file_of(b"an older checkpoint");
    Checkpoint::new(&file).save_training(&net, &unbroken)?;
    net.train::<S>(2..5, &mut unbroken);

    let (mut other, mut resumed) = (Net::blank().with_dropout(), optimizer(recipe));
    other.train::<S>(0..1, &mut resumed);
    Checkpoint::new(&file).load_training(&mut other, &mut resumed)?;
    other.train::<S>(2..5, &mut resumed);
    assert_eq!(snapshot(&other, &resumed), snapshot(&net, &unbroken), "{recipe}");
    Ok(())
}

#[test]
fn resumed_training_has_the_bits_of_training_that_never_stopped() -> Result<()> {
    RECIPES.into_iter().try_for_each(assert_resumes::<f32>)?;
    assert_resumes::<f64>("everything")?;
    assert_resumes::<ulpine::formats::BF16>("everything")
}

#[test]
fn pytorchs_checkpoint_resumes_as_in_pytorch() -> Result<()> {
    let (mut net, mut optimizer) = (Net::blank(), optimizer("adamw"));
    Checkpoint::new(fixture("checkpoint_pytorch")).load_training(&mut net, &mut optimizer)?;
    assert_eq!(optimizer.updates(), 3);
    assert_ends_like("thawed", 3, net, optimizer);
    Ok(())
}

#[test]
fn a_checkpoint_of_format_1_still_opens() -> Result<()> {
    let (mut net, mut optimizer) = (Net::blank(), optimizer("adamw"));
    Checkpoint::new(fixture("checkpoint_format_1")).load_training(&mut net, &mut optimizer)?;
    assert_eq!(net.params().out.bias.errors(), Array1::from_elem(3, 1e-9).into_dyn());
    assert_ends_like("thawed", 3, net, optimizer);
    Ok(())
}

/// `oracles/pytorch/check_checkpoints.py` reads what this leaves behind.
#[test]
fn both_checkpoints_for_pytorch_hold_the_model() -> Result<()> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("for_pytorch");
    let mut optimizer = optimizer("adamw");
    let mut net = Net::thawed(&mut optimizer);
    net.bound_output::<f64>(&batch(0).0)?.save(folder.join("prediction"))?;
    let files = ["model", "training"].map(|name| folder.join(name).with_extension("safetensors"));
    Checkpoint::new(&files[0]).save(&net)?;
    Checkpoint::new(&files[1]).save_training(&net, &optimizer)?;
    for file in files {
        let mut loaded = Net::blank();
        Checkpoint::new(file).load(&mut loaded)?;
        assert_eq!(snapshot(&loaded, &optimizer), snapshot(&net, &optimizer));
    }
    net.bound::<f64>(Bound::Running, 2..3, &mut optimizer).save(folder.join("step"))
}

#[test]
fn declared_errors_are_saved_and_loading_replaces_them() -> Result<()> {
    let (mut net, mut adam) = (Net::start(), optimizer("adam"));
    net.train::<f32>(0..1, &mut adam);
    net.out.bias.declare_errors(&array![0.5, 0.0, 1e-300])?;
    adam.declare_error("mix.weight.exp_avg", 1e-3)?;
    let file = file_of(b"");
    Checkpoint::new(&file).save_training(&net, &adam)?;
    let (mut loaded, mut resumed) = (Net::blank(), optimizer("adam"));
    loaded.out.weight.declare_error(1.0)?;
    Checkpoint::new(&file).load_training(&mut loaded, &mut resumed)?;
    assert_eq!(snapshot(&loaded, &resumed), snapshot(&net, &adam));
    Ok(())
}

#[test]
fn rounding_a_real_on_saving_counts_as_declared_error() -> Result<()> {
    let (mut net, file) = (Net::start(), file_of(b""));
    net.out.bias = Param::new(&array![0.1, 0.5, 3.0].mapv(Real::decimal))?;
    Checkpoint::new(&file).save(&net)?;
    Checkpoint::new(&file).load(&mut net)?;
    let errors = net.params().out.bias.errors();
    assert_eq!(net.out.bias.values::<f64>(), array![0.1, 0.5, 3.0]);
    assert!((5.55e-18..5.56e-18).contains(&errors[0]), "{errors}");
    assert_eq!([errors[1], errors[2]], [0.0, 0.0]);
    Ok(())
}

#[test]
fn state_that_was_never_stored_is_saved_as_zero() -> Result<()> {
    let (mut net, mut adam, file) = (Net::start(), optimizer("adam"), file_of(b""));
    adam.set_updates(500);
    Checkpoint::new(&file).save_training(&net, &adam)?;
    Checkpoint::new(&file).load_training(&mut net, &mut adam)?;
    assert_eq!(adam.updates(), 500);
    assert_eq!(adam.state()["out.bias.exp_avg"].values::<f32>(), array![0.0, 0.0, 0.0].into_dyn());
    Ok(())
}

#[test]
fn a_save_that_fails_leaves_the_old_file_and_no_other() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let (path, taken) = (folder.path().join("model"), folder.path().join("taken"));
    std::fs::write(&path, "old").unwrap();
    std::fs::create_dir(&taken).unwrap();
    let (net, mut undefined) = (Net::start(), Net::start());
    undefined.out.bias = Param::new(&Array1::from_elem(3, Real::undefined()))?;
    let (mut stray, mut ancient) = (optimizer("adam"), optimizer("adam"));
    stray.set_state("nowhere.exp_avg", batch(0).0);
    ancient.set_updates(u64::MAX);

    let at = || Checkpoint::new(&path);
    for (outcome, mention) in [
        (at().save(&undefined), "undefined"),
        (at().save_training(&net, &stray), "nowhere.exp_avg"),
        (at().save_training(&net, &ancient), "step count"),
        (at().transpose("out.weight").save(&net), "only option"),
        (at().tie("head", "nowhere").save(&net), "nowhere"),
        (at().tie("head", "out.bias").tie("head", "mix.bias").save(&net), "two tensors"),
        (Checkpoint::new(&taken).save(&net), "taken"),
        (Checkpoint::new(taken.join("no/folder")).save(&net), "folder"),
    ] {
        assert_mentions(outcome.unwrap_err(), &[mention, folder.path().to_str().unwrap()]);
    }
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    Ok(())
}
