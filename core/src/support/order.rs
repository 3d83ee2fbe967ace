//! One sort for the whole library. The standard one is large, and is compiled anew for each use.

/// The numbers below `len`, in the order of their keys. Equal keys keep the order of the numbers.
pub(crate) fn stable_order(len: usize, key: &dyn Fn(usize) -> i64) -> Vec<usize> {
    let mut keyed: Vec<(i64, usize)> = (0..len).map(|index| (key(index), index)).collect();
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, index)| index).collect()
}
