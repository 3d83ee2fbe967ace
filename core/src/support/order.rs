//! One sort and one ordered map for the library's own lists.
//!
//! The standard ones are large, and are compiled anew for each type. These work on positions, so
//! that little of them depends on the type.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::collections::BTreeMap;

/// The numbers below `len`, in the order of their keys. Equal keys keep the order of the numbers.
pub(crate) fn stable_order(len: usize, key: &dyn Fn(usize) -> i64) -> Vec<usize> {
    let mut keyed: Vec<(i64, usize)> = (0..len).map(|index| (key(index), index)).collect();
    keyed.sort_unstable();
    keyed.into_iter().map(|(_, index)| index).collect()
}

/// A stable sort.
pub(crate) fn sort<T>(items: &mut [T], key: fn(&T) -> i64) {
    arrange(stable_order(items.len(), &|index| key(&items[index])), &mut |a, b| items.swap(a, b));
}

/// The key that puts the largest size first.
pub(crate) fn largest_first(x: f64) -> i64 {
    -x.abs().to_bits().cast_signed()
}

/// Brings the item at `order[i]` to each place `i`, a cycle at a time.
fn arrange(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for first in 0..order.len() {
        let mut place = first;
        while order[place] != first {
            swap(place, order[place]);
            place = std::mem::replace(&mut order[place], place);
        }
        order[place] = place;
    }
}

/// For a standard map in the public API. Collecting into one would compile a sort for each use.
pub(crate) fn tree_of<K: Ord, V>(entries: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, V> {
    let mut tree = BTreeMap::new();
    tree.extend(entries);
    tree
}

/// A map in the order of its keys. A new key moves a word for each later one, so this is for
/// thousands of keys, or for keys that come in order.
#[derive(Clone)]
pub(crate) struct Map<K, V> {
    entries: Vec<(K, V)>,
    order: Vec<usize>,
}

impl<K: Ord, V> Map<K, V> {
    pub fn get<Q: Ord + ?Sized>(&self, key: &Q) -> Option<&V>
    where
        K: Borrow<Q>,
    {
        let found = search(&self.order, &|index| self.entries[index].0.borrow().cmp(key));
        Some(&self.entries[self.order[found.ok()?]].1)
    }

    /// The value of `key`, which `make` gives if the key is new.
    pub fn entry(&mut self, key: K, make: impl FnOnce() -> V) -> &mut V {
        let (Ok(place) | Err(place)) =
            search(&self.order, &|index| self.entries[index].0.cmp(&key))
                .inspect_err(|&place| self.order.insert(place, self.entries.len()));
        if self.order.len() > self.entries.len() {
            self.entries.push((key, make()));
        }
        &mut self.entries[self.order[place]].1
    }

    pub fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.order.iter().map(|&index| &self.entries[index])
    }

    pub fn into_entries(mut self) -> Vec<(K, V)> {
        arrange(self.order, &mut |a, b| self.entries.swap(a, b));
        self.entries
    }
}

#[inline(never)]
fn search(order: &[usize], compare: &dyn Fn(usize) -> Ordering) -> Result<usize, usize> {
    order.binary_search_by(|&index| compare(index))
}

impl<K, V> Default for Map<K, V> {
    fn default() -> Self {
        Self { entries: Vec::new(), order: Vec::new() }
    }
}

/// The last value of a key wins.
impl<K: Ord, V: Clone> FromIterator<(K, V)> for Map<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let mut map = Self::default();
        for (key, value) in entries {
            *map.entry(key, || value.clone()) = value.clone();
        }
        map
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_agree_with_the_standard_ones() {
        let mut items: Vec<(i64, i64)> = (0..200).map(|i| (i * i * 37 % 23, i)).collect();
        let (own, standard) = (Map::from_iter(items.clone()), BTreeMap::from_iter(items.clone()));
        assert!((-1..24).all(|key| own.get(&key) == standard.get(&key)));
        assert_eq!(own.into_entries(), Vec::from_iter(standard));
        let mut expected = items.clone();
        expected.sort_by_key(|item| item.0);
        sort(&mut items, |item| item.0);
        assert_eq!(items, expected);
    }
}
