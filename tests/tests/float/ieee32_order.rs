//! `IEEE32Exec`'s comparisons, minima and maxima, and neighbours.

use ulpine::float::{Flags, IEEE32Exec, NanPolicy, Status};

use crate::sample::{same, triples};

const SIGNALLING: IEEE32Exec = IEEE32Exec::from_bits(0x7f80_0001);

#[test]
fn order_and_neighbours_match_the_hardware() {
    let zeros = [[0.0, -0.0, 0.0], [-0.0, 0.0, 0.0]];
    for [a, b, _] in triples(10_000).chain(zeros) {
        let (x, y) = (IEEE32Exec::from(a), IEEE32Exec::from(b));
        assert_eq!((x.partial_cmp(&y), x == y), (a.partial_cmp(&b), a == b));
        assert_eq!(x.total_cmp(&y), a.total_cmp(&b));
        assert!(same(x.next_up().into(), a.next_up()) && same(x.next_down().into(), a.next_down()));
    }
}

#[test]
fn a_quiet_comparison_signals_only_on_a_signalling_nan() {
    let one = IEEE32Exec::ONE;
    let flags = |x| [one.compare_quiet(x).flags, one.compare_signalling(x).flags];
    assert_eq!(flags(IEEE32Exec::INFINITY), [Flags::NONE, Flags::NONE]);
    assert_eq!(flags(IEEE32Exec::NAN), [Flags::NONE, Flags::INVALID]);
    assert_eq!(flags(SIGNALLING), [Flags::INVALID, Flags::INVALID]);
}

#[test]
fn the_min_and_max_families_differ_only_on_nans() {
    type Choice = fn(IEEE32Exec, IEEE32Exec, NanPolicy) -> Status<IEEE32Exec>;
    let choices: [Choice; 4] = [
        IEEE32Exec::minimum_with,
        IEEE32Exec::maximum_with,
        IEEE32Exec::minimum_magnitude_with,
        IEEE32Exec::maximum_magnitude_with,
    ];
    let (two, quiet, quieted) = (2.0, f32::from(IEEE32Exec::NAN), f32::from_bits(0x7fc0_0001));
    for (nans, beside_quiet, beside_signalling) in [
        (NanPolicy::Propagate, quiet, quieted),
        (NanPolicy::Ignore, two, two),
        (NanPolicy::IgnoreQuiet, two, quieted),
    ] {
        let cases = [
            (-3.0, two, [-3.0, two, two, -3.0], Flags::NONE),
            (-two, two, [-two, two, -two, two], Flags::NONE),
            (-0.0, 0.0, [-0.0, 0.0, -0.0, 0.0], Flags::NONE),
            (quiet, two, [beside_quiet; 4], Flags::NONE),
            (SIGNALLING.into(), two, [beside_signalling; 4], Flags::INVALID),
            (SIGNALLING.into(), quiet, [quieted; 4], Flags::INVALID),
        ];
        for (a, b, expected, flags) in cases {
            for (a, b) in [(a, b), (b, a)] {
                let chosen = choices.map(|choose| choose(a.into(), b.into(), nans));
                let expected = expected.map(|x: f32| (x.to_bits(), flags));
                assert_eq!(chosen.map(|status| (status.value.to_bits(), status.flags)), expected);
            }
        }
    }
    assert!(IEEE32Exec::ONE.maximum(IEEE32Exec::NAN).is_nan());
    assert!(IEEE32Exec::ZERO.minimum(-IEEE32Exec::ZERO).is_sign_negative());
}
