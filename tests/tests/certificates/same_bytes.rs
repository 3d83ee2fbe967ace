//! The bytes depend on the model, the box and the profile, and on nothing else.

use ndarray::{Array2, array};
use ulpine::Result;
use ulpine::certificate::{Certificate, InputBox};
use ulpine::kernel::SimdLevel;
use ulpine::prelude::*;
use ulpine::profile::Profile;
use ulpine_tests::assert_mentions;
use ulpine_tests::formula::{Formula, dot, vector};

use crate::models::{Small, Smooth, backward, scalar, square};

const FIXTURE: &str = "fixtures/certificate_rule_set_4.json";
const OF_RULE_SET_3: &str = "fixtures/certificate_rule_set_3.json";

#[derive(Model, Init)]
struct Stored {
    layer: Linear<2, 2>,
}

#[forward]
impl Stored {
    fn forward(&self, x: Tensor![Batch; 2], shift: Tensor![2]) -> Tensor![Batch; 2] {
        (self.layer.forward(x) + shift).tanh() * 0.1
    }
}

/// The fixture stands for every CPU: it was written on one, and must be made again on any other.
/// `ULPINE_WRITE_FIXTURE=1` writes it, which is right only before its rule set is released.
#[test]
fn a_stored_certificate_of_format_1_still_passes() -> Result<()> {
    let model = Stored::seeded(0);
    let context = model.context(&(array![[0_f32, 0.0]], array![0.5_f32, -0.1]))?;
    let inputs = InputBox::new().each("x", &array![-1.0, 0.0], &array![1.0, 3.0]).cells(8);
    let current = context.certify(&inputs, &Profile::any_order())?;
    if std::env::var_os("ULPINE_WRITE_FIXTURE").is_some() {
        current.save(FIXTURE)?;
    }
    context.check(&Certificate::load(FIXTURE)?)?;
    assert_eq!(std::fs::read_to_string(FIXTURE).unwrap().replace('\r', ""), current.to_json());
    assert_eq!(context.check(&Certificate::load(OF_RULE_SET_3)?)?.older_rule_set(), Some(3));
    Ok(())
}

/// Its sum is long enough to be split under `bf16`.
#[test]
fn a_profile_that_differs_from_its_name_is_called_modified() -> Result<()> {
    let formula = Formula::new(dot);
    let context = formula.context(&(vector(&[0.0; 40]), vector(&[0.5; 40])))?;
    let inputs = InputBox::new().range("a", -1.0..=1.0);
    let whole = context.certify(&inputs, &Profile { stored_parts: None, ..Profile::bf16() })?;
    assert_mentions(context.check(&whole)?, &["bf16 (modified)", "Not covered: rounding part"]);
    let current = context.certify(&inputs, &Profile::bf16())?;
    assert!(current.results()[0].error() > whole.results()[0].error());
    assert_mentions(
        current,
        &["Outside the optimizer", "one part for each 32 terms", "A power is as accurate as exp"],
    );
    Ok(())
}

#[test]
fn the_example_does_not_matter() -> Result<()> {
    let (model, inputs) = (Small::seeded(0), square().cells(4));
    let bytes = model.certificate().to_json();
    assert_eq!(model.at([f32::NAN, 7.0]).certify(&inputs, &Profile::any_order())?.to_json(), bytes);
    let in_f64 = model.context(&array![[0.1, f64::INFINITY]])?;
    assert_eq!(in_f64.certify(&inputs, &Profile::any_order())?.to_json(), bytes);
    Ok(())
}

#[test]
fn source_lines_and_paths_do_not_matter() {
    let here = Formula::new(|a, _| a.sigmoid() * a);
    let there = Formula::new(|a, _| a.sigmoid() * a);
    let inputs = InputBox::new().range("a", -1.0..=1.0).cells(2);
    let [here, there] = [here, there]
        .map(|formula| scalar(&formula, 0.0).certify(&inputs, &Profile::tf32()).unwrap().to_json());
    assert_eq!(here, there);
    assert!(!here.contains(".rs"));
}

#[test]
fn threads_and_instruction_sets_do_not_matter() -> Result<()> {
    let (smooth, small) = (Smooth::seeded(0), Small::seeded(0));
    let optimizer = Optimizer::new(AdamW::default())?;
    let step = backward(&smooth, &[0.0; 8]).descend(&optimizer)?;
    let batch = small.context(&Array2::<f32>::zeros((2000, 2)))?;
    let bytes = || {
        let (inputs, profile) = (square().cells(1), Profile::any_order());
        [step.certify(&inputs, &profile), batch.certify(&inputs, &profile)]
            .map(|x| x.unwrap().to_json())
    };
    let expected = bytes();
    // The level belongs to the whole process, and the other tests must not depend on it either.
    for (level, threads) in SimdLevel::available().into_iter().zip([1, 3, 2].into_iter().cycle()) {
        level.select().unwrap();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        assert!(pool.install(bytes) == expected, "{level:?} and {threads} threads");
    }
    Ok(())
}
