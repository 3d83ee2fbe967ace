use safetensors::Dtype;
use safetensors::tensor::TensorView;
use ulpine::judge::Candidate;
use ulpine::ndarray::{Array2, array, aview1};
use ulpine::prelude::*;
use ulpine::profile::{Format, Profile};
use ulpine::{Error, Limits, Result};
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Formula, only};

use crate::models::{Chain, random};

/// A file of zeros.
fn file(tensors: &[(&str, Dtype, &[usize])]) -> Result<Candidate> {
    let (zeros, file) = ([0; 1024], tempfile::NamedTempFile::new().unwrap());
    let views = tensors.iter().map(|&(key, dtype, shape)| {
        let bytes = &zeros[..shape.iter().product::<usize>() * dtype.bitsize() / 8];
        (key, TensorView::new(dtype, shape.into(), bytes).unwrap())
    });
    std::fs::write(&file, safetensors::serialize(views, None).unwrap()).unwrap();
    Candidate::load(&file)
}

#[test]
fn one_message_lists_every_misfit() -> Result<()> {
    let candidate = file(&[
        ("named/h", Dtype::F32, &[16, 2]),
        ("named/normed", Dtype::F64, &[2, 16]),
        ("named/active", Dtype::F8_E4M3, &[0]),
        ("input/x", Dtype::F32, &[2, 16]),
        ("output/logits\u{1b}[2J", Dtype::F32, &[2, 8]),
        ("grad/nothing.bound", Dtype::F64, &[1]),
    ])?;
    let (model, x) = (Chain::seeded(0), random((2, 16), 1.0, 0));
    let message = model.context(&x)?.judge(&candidate, &Profile::any_order()).unwrap_err();
    let parts = [
        r#""output/prediction", of shape [2, 8], is missing"#,
        r#""named/h" has shape [16, 2], but [2, 16]"#,
        r#""named/normed" is F64, but the profile "any-order" keeps it in f32"#,
        r#""named/active" is F8_E4M3"#,
        r#""named/active" has shape [0]"#,
        r#""input/x" differs from the model's in 32 of 32 elements"#,
        r#""output/logits\u{1b}[2J" is not a tensor"#,
        r#""grad/nothing.bound" is not a tensor"#,
    ];
    assert_mentions(message, &parts);
    Ok(())
}

#[test]
fn a_narrow_type_needs_its_profile() -> Result<()> {
    let (model, input) = (Formula::new(|a, _| a.relu()), only(&[-1.0]));
    let (context, candidate) =
        (model.context(&input)?, file(&[("output/prediction", Dtype::BF16, &[1])])?);
    context.judge(&candidate, &Profile::bf16())?.assert_passes();
    assert_mentions(context.judge(&candidate, &Profile::f16()).unwrap_err(), &["BF16", "f16"]);
    let wide = Candidate::new().with("output/prediction", &array![0.1]);
    assert_mentions(context.judge(&wide, &Profile::any_order()).unwrap_err(), &["F64"]);
    let integers = Candidate::new().with("output/prediction", &array![0]);
    assert_mentions(context.judge(&integers, &Profile::any_order()).unwrap_err(), &["I64"]);
    Ok(())
}

#[test]
fn a_run_folder_is_a_candidate_for_the_weights_that_it_started_from() -> Result<()> {
    let (start, folder) = (Chain::seeded(0), tempfile::tempdir().unwrap());
    let (batch, mut model) = ((random((2, 16), 1.0, 0), array![1, 7]), start.clone());
    let new_optimizer = || Optimizer::new(AdamW::default());
    model.bound_step::<f32>(&batch, cross_entropy, &mut new_optimizer()?)?.save(&folder)?;
    let candidate = Candidate::load(folder.path().join("tensors.safetensors"))?;
    let judge = |model: &Chain| {
        let backward = model.training_context(&batch.0, 0)?.loss(cross_entropy, &batch.1)?;
        backward.descend(&new_optimizer()?)?.judge(&candidate, &Profile::ulpine())
    };
    judge(&start)?.assert_passes();
    assert_mentions(judge(&model).unwrap_err(), &[r#""param/last.bias" differs"#, "other values"]);
    Ok(())
}

#[test]
fn a_broken_file_a_broken_profile_and_a_memory_limit_are_errors() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "PK, and then a pickle").unwrap();
    assert_mentions(Candidate::load(&file).unwrap_err(), &["torch.save"]);

    let (model, x) = (Chain::seeded(0), Array2::<f32>::ones((2, 16)));
    let (context, candidate) = (model.context(&x)?, model.candidate(&x, &Profile::ulpine(), 0));
    let broken = Profile { accumulator: Format::F16, ..Profile::ulpine() };
    let refusals = [
        context.judge(&candidate, &broken).err(),
        context.tolerances(&broken).err(),
        context.simulate(&broken, 0).err(),
    ];
    refusals.into_iter().for_each(|error| assert_mentions(error.unwrap(), &["accumulator"]));
    let small = Limits { memory: 100, ..Limits::default() };
    let refusal = small.apply(|| context.judge(&candidate, &Profile::ulpine()));
    assert!(matches!(refusal, Err(Error::Memory { .. })));
    Ok(())
}

#[test]
fn names_stay_text() -> Result<()> {
    const NAME: &str = "<b>\u{202e}";
    let model = Formula::new(|a, _| a.square().named(NAME) + 1.0);
    let key = format!("named/{NAME}");
    let candidate =
        Candidate::new().with(&key, &aview1(&[5.0])).with("output/prediction", &aview1(&[7.0]));
    let profile = Profile { name: NAME.into(), ..Profile::any_order() };
    let judgement = model.context(&only(&[2.0]))?.judge(&candidate, &profile)?;
    assert!(!judgement.to_string().contains('\u{202e}'));
    assert_mentions(&judgement, &[r"First wrong: `named/<b>\u{202e}`"]);
    assert_eq!(judgement.to_json()["first_wrong"]["name"], key);
    Ok(())
}
