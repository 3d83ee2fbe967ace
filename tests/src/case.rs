//! The known numerical faults of `fixtures/numerics.json`, whose exact values are mpmath's to 40
//! digits.

use serde_json::Value;
use ulpine::{Approx, Bounded, Real};

use crate::audit::distance;
use crate::formula::vector;

/// One fault, with its inputs and exact values.
pub struct Case(Value);

impl Case {
    pub fn new(id: &str) -> Self {
        let file: Value = serde_json::from_str(include_str!("../fixtures/numerics.json")).unwrap();
        Self(
            file["cases"].as_array().unwrap().iter().find(|case| case["id"] == id).unwrap().clone(),
        )
    }

    /// The number or numbers at a JSON pointer, as they are written.
    fn texts(&self, pointer: &str) -> Vec<&str> {
        let value = self.0.pointer(pointer).unwrap();
        let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        items.iter().map(|item| item.as_str().unwrap()).collect()
    }

    /// The same, rounded to f64.
    pub fn numbers(&self, pointer: &str) -> Vec<f64> {
        self.texts(pointer).iter().map(|text| text.parse().unwrap()).collect()
    }

    pub fn input(&self, name: &str) -> Vec<f64> {
        self.numbers(&format!("/inputs/{name}"))
    }

    pub fn pair(&self, a: &str, b: &str) -> (Approx, Approx) {
        (vector(&self.input(a)), vector(&self.input(b)))
    }

    /// `tensor` must have a finite bound that reaches each exact value at `pointer`, and no bound
    /// where there is none. A single value stands for all.
    #[track_caller]
    pub fn assert_covers(&self, pointer: &str, tensor: &Bounded) {
        let exact = self.texts(pointer).into_iter().cycle();
        for ((&value, bound), exact) in tensor.values().iter().zip(tensor.bounds()).zip(exact) {
            assert_eq!(bound.is_finite(), exact != "undefined", "{tensor:?}");
            if bound.is_finite() {
                let reach = Real::from_f64(bound) + decimal(exact).abs() * Real::decimal(1e-39);
                let order = distance(value, &decimal(exact)).compare(&reach);
                assert!(order.unwrap().is_le(), "{value:e} ± {bound:e} misses {exact}");
            }
        }
    }
}

fn decimal(text: &str) -> Real {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let ratio = format!("{whole}{fraction}/1{}", "0".repeat(fraction.len()));
    ratio.parse::<num_rational::BigRational>().unwrap().into()
}
