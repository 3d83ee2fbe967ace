//! The elementary functions of `IEEE32Exec` and `FP32`.

use ulpine::elementary::binary32;
use ulpine::float::{FP32, IEEE32Exec};
use ulpine::real::Real;

use crate::sample::{ratio, same, triples, two_to};

struct Function {
    name: &'static str,
    native: fn(f32) -> f32,
    executed: fn(IEEE32Exec) -> IEEE32Exec,
    modelled: fn(FP32) -> FP32,
    exact: fn(&Real) -> Real,
}

macro_rules! functions {
    ($($name:ident)*) => {
        [$(Function {
            name: stringify!($name),
            native: binary32::$name,
            executed: IEEE32Exec::$name,
            modelled: FP32::$name,
            exact: Real::$name,
        }),*]
    };
}

const FUNCTIONS: [Function; 10] = functions!(exp exp_m1 ln ln_1p tanh erf erfc sin cos atan);

#[test]
fn all_three_binary32_types_give_the_same_bits() {
    for x in triples(300).flatten() {
        for Function { name, native, executed, modelled, .. } in FUNCTIONS {
            assert!(same(executed(x.into()).into(), native(x)), "{name}({x:e})");
            if x.is_finite() {
                let bridged = IEEE32Exec::try_from(modelled(x.into())).ok();
                assert_eq!(
                    bridged,
                    Some(executed(x.into())).filter(|y| y.is_finite()),
                    "{name}({x:e})"
                );
            }
        }
    }
}

#[test]
fn nans_follow_the_rules_of_the_arithmetic() {
    for Function { executed, modelled, .. } in FUNCTIONS {
        assert_eq!(executed(IEEE32Exec::from_bits(0xff80_0007)).to_bits(), 0xffc0_0007);
        assert!(modelled(FP32::undefined()).is_undefined());
    }
    let invalid = [IEEE32Exec::from(-1.0).ln(), IEEE32Exec::INFINITY.sin()];
    assert_eq!(invalid.map(IEEE32Exec::to_bits), [0x7fc0_0000; 2]);
    assert_eq!(IEEE32Exec::ZERO.ln(), IEEE32Exec::NEG_INFINITY);
    assert!(FP32::ZERO.ln().is_undefined() && (-FP32::ONE).ln_1p().is_undefined());
}

#[test]
fn fp32_functions_go_on_beyond_the_range_of_f32() {
    // Values from mpmath, rounded to 24 bits.
    let large = FP32::from_rational(&two_to(200));
    assert_eq!(FP32::from(1000.0).exp().to_parts(), Some((13_580_572, 1419)));
    assert_eq!(large.ln().to_parts(), Some((9_085_219, -16)));
    assert_eq!(large.sin().to_parts(), Some((-16_069_144, -25)));
    assert_eq!([large.tanh(), large.erfc(), (-large).exp()], [FP32::ONE, FP32::ZERO, FP32::ZERO]);
    assert!(large.exp().is_undefined() && FP32::from(12_000.0).exp().is_undefined());

    let near_the_limit = two_to(FP32::MAX_EXPONENT) * ratio(12_345_677, 1);
    for x in [large, -large, FP32::from_rational(&near_the_limit)] {
        for Function { name, modelled, exact, .. } in FUNCTIONS {
            let expected = FP32::from_real(&exact(&x.to_real()));
            assert_eq!(modelled(x).to_parts(), expected.to_parts(), "{name}({x})");
        }
    }
}
