//! Holds the inner products of `oracles/judge/make_products.py` to the profile's ranges.

use std::collections::BTreeMap;

use ulpine::certificate::{InputBox, Ranged};
use ulpine::judge::Candidate;
use ulpine::prelude::*;
use ulpine::profile::{OperandScope, Profile};
use ulpine::{Error, Result};

use crate::{profile, root};

#[derive(Model)]
struct Inner;

#[forward]
impl Inner {
    fn forward(&self, a: Tensor![1, Seq], b: Tensor![1, Seq]) -> Tensor![1, 1] {
        a.matmul_transposed(b)
    }
}

/// How far `value` is from `exact`, as a share of what is allowed on that side.
fn share(value: f64, exact: f64, allowed: &Ranged) -> f64 {
    let end = if value < exact { allowed.low() } else { allowed.high() };
    match (value - exact).abs() {
        0.0 => 0.0,
        error if error.is_nan() => f64::INFINITY,
        error => error / allowed.error().min((end - exact).abs()),
    }
}

#[test]
#[ignore = "needs the products of PyTorch"]
fn inner_products_stay_within_their_ranges() -> Result<()> {
    let (file, profile) = (Candidate::load(root().join("products"))?, profile());
    // This treats the inner product as the profile does a convolution.
    let convolving = Profile { operand_scope: OperandScope::All, ..profile.clone() };
    let tensor = |key: &str| file.get(key).expect("the script writes it");
    let (mut largest, mut outside) = (BTreeMap::<&str, (f64, &str)>::new(), Vec::new());
    for case in file.keys().filter_map(|key| key.strip_suffix("/a")) {
        let [a, b] = ["a", "b"].map(|side| tensor(&format!("{case}/{side}")).clone());
        // Each product is exact in f64, and their sum loses 2^-29 of what an f32 sum may.
        let exact = (a.values::<f64>() * b.values::<f64>()).sum();
        let context = Inner.context(&(a, b))?;
        let ranges = |profile| context.ranges(&InputBox::new().cells(1), profile);
        let [of_products, of_convolutions] = match [&profile, &convolving].map(ranges) {
            // The profile promises nothing where a result may overflow.
            [Err(Error::Hazard { .. }), _] => continue,
            [of_products, of_convolutions] => [of_products?, of_convolutions?],
        };
        let prefix = format!("{case}/result/");
        for (key, kernel) in file.keys().filter_map(|key| Some((key, key.strip_prefix(&prefix)?))) {
            let ranges =
                if kernel.contains("convolution") { &of_convolutions } else { &of_products };
            let shares = tensor(key).values::<f64>().mapv(|y| share(y, exact, &ranges.output));
            let used = shares.into_iter().fold(0.0, f64::max);
            let most = largest.entry(kernel).or_insert((used, case));
            *most = if used > most.0 { (used, case) } else { *most };
            outside.extend((used > 1.0).then(|| format!("{kernel}: {used:.3} on {case}")));
        }
    }
    println!("The largest share that is used of what `{}` allows", profile.name);
    largest.iter().for_each(|(kernel, (used, case))| println!("  {kernel}: {used:.3} on {case}"));
    assert!(!largest.is_empty() && outside.is_empty(), "outside:\n{}", outside.join("\n"));
    Ok(())
}
