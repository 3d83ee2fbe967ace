//! Other names, layouts and types, with the cases of `fixtures/numerics.json` that concern them.

use ndarray::{Array2, array};
use safetensors::Dtype;
use ulpine::Result;
use ulpine::prelude::*;
use ulpine_tests::assert_mentions;
use ulpine_tests::case::Case;

use crate::files::{Stored, file_of, floats, raw, safetensors, tensors_of};

#[derive(Model)]
struct Square {
    weight: Param![2, 2],
}

#[forward]
impl Square {
    fn forward(&self, x: Tensor![Batch; 2]) -> Tensor![Batch; 2] {
        x.matmul(self.weight.tensor().transpose())
    }
}

fn loaded(checkpoint: Checkpoint) -> Result<Square> {
    let mut model = Square { weight: Param::filled(0.0) };
    checkpoint.load(&mut model).map(|()| model)
}

fn matrix_of(case: &Case, key: &str) -> Stored {
    let values = [case.input("W/0"), case.input("W/1")].concat();
    floats(key, &[2, 2], &values.iter().map(|&x| x as f32).collect::<Vec<_>>())
}

fn assert_exact(case: &Case, model: &Square) -> Result<()> {
    let output =
        model.bound_output::<f32>(&Array2::from_shape_vec((1, 2), case.input("x")).unwrap())?;
    case.assert_covers("/exact", &output);
    assert_eq!(output.error(), 0.0);
    Ok(())
}

#[test]
fn conv1d_transposed() -> Result<()> {
    let case = Case::new("conv1d_transposed");
    let file = safetensors(&[matrix_of(&case, "weight")]);
    assert_exact(&case, &loaded(Checkpoint::new(&file).transpose("weight"))?)
}

#[test]
fn key_prefix() -> Result<()> {
    let case = Case::new("key_prefix");
    let file = safetensors(&[matrix_of(&case, "_orig_mod.weight")]);
    let error = loaded(Checkpoint::new(&file)).err().unwrap();
    assert_mentions(error, &[r#"missing: "weight""#, r#"unused: "_orig_mod.weight""#]);
    assert_exact(&case, &loaded(Checkpoint::new(&file).strip_prefix("_orig_mod."))?)
}

fn load_vector<const N: usize>(dtype: Dtype, bytes: &[u8]) -> Result<Vec<f64>> {
    let mut param = Param::<(Size<N>,)>::filled(0.0);
    let file = safetensors(&[raw("", dtype, &[N], bytes)]);
    Checkpoint::new(&file).load(&mut param).map(|()| param.values().to_vec())
}

#[test]
fn dtype_reinterpreted() -> Result<()> {
    assert_eq!(load_vector::<1>(Dtype::I32, &3_i32.to_le_bytes())?, [3.0]);
    let beyond_f32 = -(1_i32 << 24) - 1;
    assert_eq!(load_vector::<1>(Dtype::I32, &beyond_f32.to_le_bytes())?, [f64::from(beyond_f32)]);
    for beyond_f64 in [(1_i64 << 53) + 1, i64::MAX] {
        let error = load_vector::<1>(Dtype::I64, &beyond_f64.to_le_bytes()).unwrap_err();
        assert_mentions(error, &["no float holds", &beyond_f64.to_string()]);
    }
    Ok(())
}

#[test]
fn every_f16_and_bf16_widens_exactly() -> Result<()> {
    let codes: Vec<u8> = (0..=u16::MAX).flat_map(u16::to_le_bytes).collect();
    for (dtype, fraction_bits, bias) in [(Dtype::F16, 10, 15), (Dtype::BF16, 7, 127)] {
        for (code, found) in (0..).zip(load_vector::<65536>(dtype, &codes)?) {
            let one: i32 = 1 << fraction_bits;
            let magnitude = match ((code & 0x7fff) / one, code % one) {
                (top, 0) if top == 2 * bias + 1 => f64::INFINITY,
                (top, _) if top == 2 * bias + 1 => f64::NAN,
                (0, fraction) => f64::from(fraction) * 2_f64.powi(1 - bias - fraction_bits),
                (field, rest) => f64::from(one + rest) * 2_f64.powi(field - bias - fraction_bits),
            };
            let expected = if code < 0x8000 { magnitude } else { -magnitude };
            let both_nan = found.is_nan() && expected.is_nan();
            assert!(both_nan || found.to_bits() == expected.to_bits(), "{dtype:?} {code:#x}");
        }
    }
    Ok(())
}

#[test]
fn tied_weights() -> Result<()> {
    let [weight, head] = ["weight", "head"].map(|key| floats(key, &[2, 2], &[2.0, 0.0, 0.0, 1.0]));
    let load = |tensors: &[Stored]| {
        let file = safetensors(tensors);
        loaded(Checkpoint::new(&file).tie("head", "weight"))
    };
    for tensors in [vec![weight.clone()], vec![head.clone()], vec![weight.clone(), head.clone()]] {
        let (model, file) = (load(&tensors)?, file_of(b""));
        Checkpoint::new(&file).tie("head", "weight").save(&model)?;
        let mut saved = tensors_of(&file);
        saved.sort();
        assert_eq!(saved, [head.clone(), weight.clone()]);
    }
    let error = load(&[weight, floats("head", &[2, 2], &[2.0, 0.0, 0.0, 1.5])]).err().unwrap();
    assert_mentions(error, &["\"head\"", "\"weight\"", "differ"]);
    Ok(())
}

#[derive(Model, Init)]
struct Attention {
    q: Linear<2, 1>,
    k: Linear<2, 1>,
    v: Linear<2, 1>,
}

#[derive(Model, Init)]
struct Gpt {
    blocks: [Attention; 2],
    head: Linear<1, 1>,
}

#[test]
fn gpt2s_layout_loads_with_its_optimizer_state() -> Result<()> {
    let mut tensors = Vec::new();
    for (block, start) in [(0, 0.0), (1, 10.0)] {
        let numbers = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0].map(|x| x + start);
        let path = format!("transformer.h.{block}.attn");
        tensors.push(raw(&format!("{path}.bias"), Dtype::BOOL, &[1], &[1]));
        for (name, shape, values) in
            [("weight", &[2, 3][..], &numbers[..]), ("bias", &[3], &numbers[..3])]
        {
            let key = format!("{path}.c_attn.{name}");
            tensors.push(floats(&key, shape, values));
            tensors.push(floats(&format!("state/{key}.momentum_buffer"), shape, values));
            tensors.push(floats(&format!("state/{key}.step"), &[], &[9.0]));
        }
    }
    let (mut model, mut optimizer) = (Gpt::seeded(0), Optimizer::new(Momentum::default())?);
    let file = safetensors(&tensors);
    Checkpoint::new(&file)
        .strip_prefix("transformer.")
        .ignore("h.*.attn.bias")
        .transpose("*.c_attn.weight")
        .split("h.*.attn.c_attn.*", 0, &["h.*.q.*", "h.*.k.*", "h.*.v.*"])
        .rename_with(|name| Some(format!("blocks.{}", name.strip_prefix("h.")?)))
        .allow_missing("head.*")
        .load_training(&mut model, &mut optimizer)?;

    assert_eq!(model.blocks[0].q.weight.values::<f32>(), array![[1.0, 4.0]]);
    assert_eq!(model.blocks[1].k.weight.values::<f32>(), array![[12.0, 15.0]]);
    assert_eq!(model.blocks[1].v.bias.values::<f32>(), array![13.0]);
    assert_eq!(model.head.bias.values::<f32>(), Gpt::seeded(0).head.bias.values::<f32>());
    let buffer = &optimizer.state()["blocks.0.v.weight.momentum_buffer"];
    assert_eq!(buffer.values::<f32>(), array![[3.0, 6.0]].into_dyn());
    assert_eq!((optimizer.updates(), optimizer.state().len()), (9, 12));
    Ok(())
}

#[test]
fn declared_errors_follow_their_elements() -> Result<()> {
    let (mut model, file) = (Square { weight: Param::filled(0.0) }, file_of(b""));
    let errors = array![[0.0, 1.0], [2.0, 3.0]];
    model.weight.declare_errors(&errors)?;
    Checkpoint::new(&file).save(&model)?;
    let model = loaded(Checkpoint::new(&file).transpose("*"))?;
    assert_eq!(model.params().weight.errors(), errors.t().into_dyn());
    Ok(())
}

#[test]
fn an_option_that_matches_nothing_or_cannot_apply_is_an_error() {
    let file = safetensors(&[floats("weight", &[2, 2], &[0.0; 4]), floats("b", &[3], &[0.0; 3])]);
    let at = || Checkpoint::new(&file);
    assert!(loaded(at().ignore("b")).is_ok());
    for (checkpoint, mention) in [
        (at().strip_prefix("module."), r#"rename("module.*", "*") matches no"#),
        (at().rename_with(|_| None), "rename_with(..) matches no"),
        (at().transpose("weigh"), r#"transpose("weigh") matches no"#),
        (at().split("*.qkv", 0, &["*.q"]), r#"split("*.qkv", ..) matches no"#),
        (at().ignore("c"), r#"ignore("c") matches no"#),
        (at().allow_missing("weight"), r#"allow_missing("weight") matches no"#),
        (at().tie("weight", "b"), r#"tie("weight", "b") needs"#),
        (at().rename("w*", "*.*"), "needs a `*` for each"),
        (at().rename("b", "weight"), "both become"),
        (at().transpose("b"), "[3] is not that of a matrix"),
        (at().split("b", 0, &["x", "y"]), "no 2 equal parts"),
        (at().split("b", 0, &[]), "no 0 equal parts"),
        (at().split("b", 1, &["x"]), "along axis 1"),
    ] {
        assert_mentions(loaded(checkpoint.ignore("b")).err().unwrap(), &[mention]);
    }
}

#[test]
fn a_sharded_checkpoint_loads_through_its_index() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let shards = [floats("weight", &[1, 2], &[1.0, 2.0]), floats("bias", &[1], &[3.0])];
    for (name, shard) in ["a", "b"].into_iter().zip(shards) {
        std::fs::copy(safetensors(&[shard]).path(), folder.path().join(name)).unwrap();
    }
    let load = |map: &str| {
        let (index, mut layer) = (folder.path().join("index.json"), Linear::<2, 1>::seeded(0));
        std::fs::write(&index, format!(r#"{{"metadata": {{}}, "weight_map": {map}}}"#)).unwrap();
        Checkpoint::new(index).load(&mut layer).map(|()| layer)
    };
    let layer = load(r#"{"weight": "a", "bias": "b"}"#)?;
    assert_eq!((layer.weight.values(), layer.bias.values()), (array![[1_f32, 2.0]], array![3_f32]));
    for (map, message) in [
        (r#"{"weight": "a", "bias": "c"}"#, r#"its shard "c""#),
        (r#"{"weight": "b", "bias": "a"}"#, "it and the index disagree"),
        (r#"{"weight": "a", "bias": "../b"}"#, "not the name of a file beside it"),
        (r#"{"weight": "a"}"#, r#"missing: "bias""#),
        ("[]", "not the index of a sharded checkpoint"),
    ] {
        assert_mentions(load(map).unwrap_err(), &[message]);
    }
    Ok(())
}
