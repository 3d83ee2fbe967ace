//! The run folder, whose names and types outside scripts rely on.

use std::collections::BTreeMap;

use ndarray::{Axis, array};
use safetensors::{Dtype, SafeTensors};
use serde_json::{Value, json};
use ulpine::prelude::*;
use ulpine::{Error, Report, Result};
use ulpine_tests::formula::{Formula, only};
use ulpine_tests::stored::{Arrays, read_arrays};

use crate::models::Mlp;

struct Folder {
    summary: Value,
    arrays: Arrays,
    types: BTreeMap<String, Dtype>,
}

fn saved(report: &Report) -> Folder {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("runs/first");
    report.save(&folder).unwrap();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 2);
    let read = |name| std::fs::read(folder.join(name)).unwrap();
    let file = read("tensors.safetensors");
    let tensors = SafeTensors::deserialize(&file).unwrap().tensors();
    Folder {
        summary: serde_json::from_slice(&read("report.json")).unwrap(),
        arrays: read_arrays(&file),
        types: tensors.into_iter().map(|(key, view)| (key, view.dtype())).collect(),
    }
}

#[test]
fn a_training_run_saves_its_start_its_results_and_their_bounds() -> Result<()> {
    let (mut model, mut optimizer) = (Mlp::seeded(3), Optimizer::new(AdamW::default())?);
    model.step::<f32>(&Mlp::batch(), cross_entropy, &mut optimizer)?;
    let (start, state) = (model.params(), optimizer.state().clone());
    let batches = [Mlp::batch(), (-Mlp::batch().0, array![0, 0])];
    let run = model.bound_steps::<f32>(Bound::Tight, &batches, cross_entropy, &mut optimizer)?;
    let Folder { summary, arrays, types } = saved(run.report());

    let mut expected =
        BTreeMap::from([("input/x".into(), Dtype::F32), ("input/labels".into(), Dtype::I64)]);
    let mut results = vec!["output/prediction".to_owned(), "output/loss".to_owned()];
    for (name, param) in &start {
        expected.insert(format!("param/{name}"), Dtype::F32);
        assert_eq!(arrays[&format!("param/{name}")], param.values::<f64>());
        assert_eq!(
            arrays[&format!("updated/{name}")],
            model.params().get(&name).unwrap().values::<f64>()
        );
        results.extend([format!("grad/{name}"), format!("updated/{name}")]);
        for name in ["exp_avg", "exp_avg_sq"].map(|slot| format!("{name}.{slot}")) {
            expected.insert(format!("state/{name}"), Dtype::F32);
            assert_eq!(arrays[&format!("state/{name}")], state[&name].values::<f64>());
            results.push(format!("updated_state/{name}"));
        }
    }
    for key in &results {
        expected.extend([(key.clone(), Dtype::F32), (format!("{key}.bound"), Dtype::F64)]);
        let tensor = run.report().get(key).unwrap();
        assert_eq!(
            [&arrays[key], &arrays[&format!("{key}.bound")]],
            [&tensor.values(), &tensor.bounds()]
        );
    }
    assert_eq!(types, expected);
    assert_eq!(arrays["input/labels"], array![[1.0, 0.0], [0.0, 0.0]].into_dyn());
    assert_eq!(arrays["input/x"].index_axis(Axis(0), 1), batches[1].0.mapv(f64::from).into_dyn());

    assert_eq!([&summary["format"], &summary["updates_before"], &summary["steps"]], [1, 1, 2]);
    let entries = summary["tensors"].as_array().unwrap();
    assert_eq!(entries.len(), results.len());
    for (entry, (key, tensor)) in entries.iter().zip(run.report().tensors()) {
        assert_eq!([&entry["name"], &entry["status"]], [key, "tight"]);
        for (field, figure) in
            [("error_lower", tensor.error_lower()), ("error_upper", tensor.error())]
        {
            // By default, serde_json may read a number an ulp off.
            assert!((entry[field].as_f64().unwrap() - figure).abs() <= 1e-15 * figure);
        }
    }
    Ok(())
}

#[test]
fn an_unbounded_result_is_null_in_the_summary_and_infinite_in_its_bound() -> Result<()> {
    let bounds = Formula::new(|a, _| a.ln()).bound_output::<f32>(&only(&[1.0, -1.0]))?;
    let Folder { summary, arrays, .. } = saved(bounds.report());
    let entry = &summary["tensors"][0];
    assert_eq!([&entry["status"], &entry["error_upper"]], [&json!("unbounded"), &Value::Null]);
    assert!(entry["cause"].as_str().unwrap().starts_with("NaN in ln"));
    assert_eq!(arrays["output/prediction.bound"], array![0.0, f64::INFINITY].into_dyn());
    Ok(())
}

#[test]
fn values_are_f32_only_where_that_holds_them_and_declared_errors_are_kept() -> Result<()> {
    let (a, b) = only(&[0.1]);
    let bounds = Formula::new(|a, b| a + b).bound_output::<f64>(&(a, b.with_error(0.5)?))?;
    let Folder { summary, arrays, types } = saved(bounds.report());
    let found = ["input/a", "input/b", "output/prediction"].map(|key| types[key]);
    assert_eq!(found, [Dtype::F64, Dtype::F32, Dtype::F64]);
    assert_eq!([arrays["output/prediction"][0], arrays["input/b.declared"][0]], [0.1, 0.5]);
    assert_eq!(summary["tensors"][0]["status"], "loose");
    Ok(())
}

#[test]
fn a_folder_that_cannot_be_written_is_an_error() -> Result<()> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let outcome = Formula::new(|a, _| a).bound_output::<f32>(&only(&[1.0]))?.save(file.path());
    assert!(matches!(outcome, Err(Error::File { path, .. }) if path == file.path()));
    Ok(())
}

#[test]
fn a_renamed_result_is_saved_under_its_new_key() -> Result<()> {
    let mut report = Formula::new(|a, _| a).bound_output::<f32>(&only(&[2.0]))?.report().clone();
    assert!(report.rename("output/prediction", "input/a").is_err());
    assert!(report.rename("output/other", "output/logits").is_err());
    report.rename("output/prediction", "output/logits")?;
    let Folder { summary, arrays, types } = saved(&report);
    assert!(types.keys().eq(["input/a", "input/b", "output/logits", "output/logits.bound"]));
    assert_eq!(arrays["output/logits"][0], 2.0);
    assert_eq!(summary["tensors"][0]["name"], "output/logits");
    Ok(())
}
