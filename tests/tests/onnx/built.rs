//! Models that are put together in memory, and Ulpine's own operators.

use ndarray::{Array1, arr0, array};
use ulpine::onnx::{ElementType, OnnxBuilder, OnnxContext, Operation, Setting};
use ulpine::profile::Format;
use ulpine::{Approx, Bounded, Error, Monitor, Options, Real, Status};

pub const F32: ElementType = ElementType::Float(Format::F32);
const F64: ElementType = ElementType::Float(Format::F64);

pub fn operation(operator: &str, inputs: &[&str], settings: &[(&str, Setting)]) -> Operation {
    Operation {
        name: "only".into(),
        operator: operator.into(),
        inputs: inputs.iter().map(|&name| name.into()).collect(),
        outputs: vec!["y".into()],
        settings: settings.iter().map(|(name, own)| ((*name).into(), own.clone())).collect(),
        ..Operation::default()
    }
}

/// From the input `x` to the output `y`.
pub fn builder(element: ElementType, operation: Operation) -> OnnxBuilder {
    let mut builder = OnnxBuilder::new(23);
    builder.input("x", element).output("y", element).operation(operation);
    builder
}

pub fn context(builder: OnnxBuilder, x: Approx) -> OnnxContext {
    builder.finish().unwrap().context([("x".into(), x)].into()).unwrap()
}

#[track_caller]
fn assert_tight(found: &Bounded, exact: impl IntoIterator<Item = Real>) {
    let (values, bounds) = (found.values(), found.bounds());
    let errors =
        values.iter().zip(exact).map(|(&own, exact)| (Real::from_f64(own) - exact).to_f64());
    let errors = Vec::from_iter(errors.map(f64::abs));
    assert_eq!((errors.len(), found.status()), (bounds.len(), Status::Tight));
    assert!(errors.iter().zip(&bounds).all(|(error, bound)| error <= bound), "{errors:?} {bounds}");
    assert!(found.error() <= 1.01 * errors.iter().fold(1e-30, |a, &b| b.max(a)), "{errors:?}");
}

#[test]
fn constants_and_attributes_keep_their_digits_in_every_type() {
    let x = array![-3.0_f32, -0.625, -1.75];
    for format in [Format::F64, Format::F32, Format::BF16, Format::F16] {
        let element = ElementType::Float(format);
        let mut product = builder(element, operation("Mul", &["x", "c"], &[]));
        product.constant("c", element, Approx::new(&arr0(0.1_f64)));
        let slope = operation("LeakyRelu", &["x"], &[("alpha", Setting::Float(0.1))]);
        for builder in [product, builder(element, slope)] {
            let found = context(builder, Approx::new(&x)).bound(&Options::default()).unwrap();
            let exact = x.iter().map(|&x| Real::from_f64(x.into()) * Real::from_f64(0.1));
            assert_tight(&found["output/y"], exact);
        }
    }
}

#[test]
fn an_exponent_keeps_its_digits() {
    let mut power = builder(F32, operation("Pow", &["x", "n"], &[]));
    power.constant("n", F32, Approx::new(&arr0(1.0_f64 / 3.0)));
    let found = context(power, Approx::new(&arr0(1e30_f32))).bound(&Options::default()).unwrap();
    let exact = (Real::from_f64(1e30_f32.into()).ln() * Real::from_f64(1.0 / 3.0)).exp();
    assert_tight(&found["output/y"], [exact]);
}

#[test]
fn a_folded_constant_keeps_its_digits() {
    let whole = 16_777_217.0;
    let given = operation("Constant", &[], &[("value_float", Setting::Float(whole))]);
    let rounded = ["Floor", "Ceil", "Round"].map(|operator| operation(operator, &["c"], &[]));
    for operation in rounded.into_iter().chain([given]) {
        let mut builder = builder(F32, operation);
        builder.constant("c", F32, Approx::new(&arr0(whole)));
        let found = context(builder, Approx::new(&arr0(0.0_f32))).bound(&Options::default());
        assert_tight(&found.unwrap()["output/y"], [Real::from_f64(whole)]);
    }
}

#[test]
fn constants_of_two_widths_are_joined_whole() {
    let mut joined = builder(F32, operation("Concat", &["a", "b"], &[("axis", Setting::Int(0))]));
    joined.constant("a", F32, Approx::new(&array![0.5_f32]));
    joined.constant("b", F32, Approx::new(&array![0.1_f64]));
    let found = context(joined, Approx::new(&arr0(0.0_f32))).bound(&Options::default()).unwrap();
    assert_tight(&found["output/y"], [0.5, 0.1].map(Real::from_f64));
}

#[test]
fn the_own_functions_and_their_gradients_are_those_of_the_reals() {
    type Of = fn(&Real) -> Real;
    let one = || Real::from_f64(1.0);
    let cases: [(&str, Of, Of); 2] = [
        ("ulpine.Log1p", Real::ln_1p, |x| Real::from_f64(1.0) / (x.clone() + Real::from_f64(1.0))),
        ("ulpine.Expm1", Real::exp_m1, Real::exp),
    ];
    let x = array![1e-9_f32, -0.999, 0.3, 11.0];
    let reals = || x.iter().map(|&x| Real::from_f64(x.into()));
    let bound = |operation| {
        let forward = context(builder(F32, operation), Approx::new(&x));
        let ones = Approx::new(&ndarray::ArrayD::<f32>::ones(forward.cotangent_shape().unwrap()));
        forward.backward(&ones).unwrap().bound(&Options::default()).unwrap()
    };
    for (operator, value, slope) in cases {
        let found = bound(operation(operator, &["x"], &[]));
        assert_tight(&found["output/y"], reals().map(|x| value(&x)));
        assert_tight(&found["grad/input/x"], reals().map(|x| slope(&x)));
    }
    assert_tight(
        &bound(operation("ulpine.Erfc", &["x"], &[]))["output/y"],
        reals().map(|x| x.erfc()),
    );
    assert!(bound(operation("ulpine.Detach", &["x"], &[])).get("grad/input/x").is_none());

    let settings = [("axes", Setting::Ints(vec![0])), ("correction", Setting::Float(1.0))];
    let sum = |terms: &mut dyn Iterator<Item = Real>| terms.fold(Real::default(), |a, b| a + b);
    let mean = sum(&mut reals()) / Real::from_f64(4.0);
    let squares = sum(&mut reals().map(|x| (x.clone() - mean.clone()) * (x - mean.clone())));
    let variance = squares / (Real::from_f64(4.0) - one());
    assert_tight(&bound(operation("ulpine.Variance", &["x"], &settings))["output/y"], [variance]);
}

#[test]
fn sums_by_index_add_repeats_and_refuse_what_is_outside() {
    let sums = |indices: Array1<i64>| {
        let settings = [("length", Setting::Int(3))];
        let mut own = builder(F64, operation("ulpine.SumByIndex", &["x", "at"], &settings));
        own.constant("at", ElementType::Int(64), Approx::new(&indices));
        let x = Approx::new(&array![1.0, 2.0, 4.0]);
        own.finish()?.context([("x".into(), x)].into())?.run(&Options::default())
    };
    let found = sums(array![2, 0, -1]).unwrap()["output/y"].values::<f64>();
    assert_eq!(found, array![2.0, 0.0, 5.0].into_dyn());
    assert!(sums(array![3, 0, 0]).unwrap_err().to_string().contains("outside a length of 3"));
    assert!(sums(array![0, 0]).unwrap_err().to_string().contains("2 indices for 3 terms"));
}

#[test]
fn a_frozen_weight_has_no_gradient() {
    let mut product = builder(F32, operation("Mul", &["x", "w"], &[]));
    product.frozen("w", F32, Approx::new(&arr0(3.0_f32)));
    let one = Approx::new(&arr0(1.0_f32));
    let backward = context(product, one.clone()).backward(&one).unwrap();
    let keys = Vec::from_iter(backward.results().map(|(key, _)| key.as_str()));
    assert_eq!(keys, ["output/y", "grad/input/x"]);
}

#[test]
fn a_model_that_does_not_fit_together_is_refused_by_cause() {
    let refusal = |operation, constant: Approx| {
        let mut own = builder(F32, operation);
        own.constant("c", F32, constant);
        own.finish().unwrap_err().to_string()
    };
    let (one, sum) = (|| Approx::new(&arr0(1.0_f32)), || operation("Add", &["x", "c"], &[]));
    let cases = [
        (operation("Lgamma", &["x"], &[]), one(), "the operator `Lgamma`"),
        (operation("Relu", &["z"], &[]), one(), "reads `z`, which nothing gives"),
        (operation("Elu", &["x"], &[("alpha", Setting::Int(1))]), one(), "wrong type"),
        (sum(), Approx::new(&arr0(1_i64)), "holds integers"),
        (sum(), one().with_error(0.5).unwrap(), "no declared error"),
    ];
    for (operation, constant, cause) in cases {
        let message = refusal(operation, constant);
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_monitor_counts_steps_and_stops_only_the_calls_under_it() {
    let program =
        context(builder(F32, operation("Tanh", &["x"], &[])), Approx::new(&arr0(1.0_f32)));
    let (monitor, bound) = (Monitor::new(), || program.bound(&Options::default()));
    assert!(monitor.apply(bound).is_ok() && monitor.steps() > 0);
    monitor.clone().stop();
    assert!(matches!(monitor.apply(bound), Err(Error::Stopped)) && bound().is_ok());
}
