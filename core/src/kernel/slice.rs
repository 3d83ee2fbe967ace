//! Slices whose element type is known only at run time.
//!
//! Code that only splits, moves and hands on elements takes these, and so is compiled once for all
//! types. The loops that compute get typed slices back, after a check of the type.

#![allow(unsafe_code)]

use std::any::TypeId;
use std::marker::PhantomData;
use std::ops::Range;

/// What a slice can hold.
pub trait Element: Clone + Default + Send + Sync + 'static {}
impl<T: Clone + Default + Send + Sync + 'static> Element for T {}

struct ElementType {
    id: TypeId,
    size: usize,
    copy: fn(&mut SliceMut, &Slice, &Moves),
}

/// Element `(row, col)` of a grid is read at `row * from[0] + col * from[1]`, and written at the
/// like place of `to`.
pub(crate) struct Moves<'a> {
    pub shape: [usize; 2],
    pub from: [usize; 2],
    pub to: [usize; 2],
    /// An element to write after each of the others, where those are two apart.
    pub between: Option<Slice<'a>>,
}

impl Moves<'_> {
    pub fn grid(shape: [usize; 2], from: [usize; 2], to: [usize; 2]) -> Self {
        Self { shape, from, to, between: None }
    }
}

/// A `&[T]`, for some [`Element`] `T`.
#[derive(Clone, Copy)]
pub(crate) struct Slice<'a> {
    start: *const u8,
    len: usize,
    element: &'static ElementType,
    borrow: PhantomData<&'a ()>,
}

// SAFETY: it stands for a reference to elements that are `Send` and `Sync`.
unsafe impl Send for Slice<'_> {}
// SAFETY: as above.
unsafe impl Sync for Slice<'_> {}

/// A `&mut [T]`. Its field was made from one, and is never handed out for longer than a borrow.
#[derive(Default)]
pub(crate) struct SliceMut<'a>(Slice<'a>);

impl<'a> Slice<'a> {
    pub fn new<T: Element>(elements: &'a [T]) -> Self {
        let element =
            &const { ElementType { id: TypeId::of::<T>(), size: size_of::<T>(), copy: copy::<T> } };
        Self { start: elements.as_ptr().cast(), len: elements.len(), element, borrow: PhantomData }
    }

    #[inline]
    pub fn holds<T: 'static>(self) -> bool {
        self.element.id == const { TypeId::of::<T>() }
    }

    /// Panics if the elements are of another type.
    #[inline]
    pub fn typed<T: 'static>(self) -> &'a [T] {
        assert!(self.holds::<T>(), "a slice has its domain's type");
        // SAFETY: this is a part of the `&'a [T]` that it was made from.
        unsafe { std::slice::from_raw_parts(self.start.cast(), self.len) }
    }

    #[inline]
    pub fn len(self) -> usize {
        self.len
    }

    #[inline]
    pub fn part(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.len, "a part lies in its slice");
        let start = self.start.wrapping_add(range.start * self.element.size);
        Self { start, len: range.end - range.start, ..self }
    }

    /// The elements from `start` on.
    #[inline]
    pub fn skip(self, start: usize) -> Self {
        self.part(start..self.len)
    }

    /// Part number `index`, where all but the last have `size` elements.
    #[inline]
    pub fn chunk(self, index: usize, size: usize) -> Self {
        self.part(index * size..self.len.min((index + 1) * size))
    }
}

impl Default for Slice<'_> {
    fn default() -> Self {
        Self::new::<f64>(&[])
    }
}

impl<'a> SliceMut<'a> {
    pub fn new<T: Element>(elements: &'a mut [T]) -> Self {
        let len = elements.len();
        Self(Slice { start: elements.as_mut_ptr().cast(), len, ..Slice::new::<T>(&[]) })
    }

    /// Panics if the elements are of another type.
    #[inline]
    pub fn typed<T: 'static>(self) -> &'a mut [T] {
        assert!(self.0.holds::<T>(), "a slice has its domain's type");
        // SAFETY: this is a part of the `&'a mut [T]` that it was made from, and no other has it.
        unsafe { std::slice::from_raw_parts_mut(self.0.start.cast_mut().cast(), self.0.len) }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.0.len
    }

    #[inline]
    pub fn view(&self) -> Slice<'_> {
        self.0
    }

    #[inline]
    pub fn all(&mut self) -> SliceMut<'_> {
        SliceMut(self.0)
    }

    #[inline]
    pub fn part(&mut self, range: Range<usize>) -> SliceMut<'_> {
        SliceMut(self.0.part(range))
    }

    /// Splits off the first `len` elements, or all if there are fewer.
    #[inline]
    pub fn take(&mut self, len: usize) -> Self {
        let first = self.0.part(0..len.min(self.0.len));
        self.0 = self.0.skip(first.len);
        Self(first)
    }

    /// The same, unless none are left.
    #[inline]
    pub fn next(&mut self, len: usize) -> Option<Self> {
        (self.0.len > 0).then(|| self.take(len))
    }

    /// Makes `moves` from `from` into the elements from `start` on.
    pub fn copy(&mut self, start: usize, from: Slice, mut moves: Moves) {
        if moves.shape[1] == 1 && moves.between.is_none() {
            [&mut moves.shape, &mut moves.from, &mut moves.to]
                .into_iter()
                .for_each(|x| x.swap(0, 1));
        }
        if moves.shape[0] > 0 && moves.shape[1] > 0 {
            (self.0.element.copy)(&mut SliceMut(self.0.skip(start)), &from, &moves);
        }
    }

    /// Overwrites the elements from `start` on with all of `from`.
    pub fn write(&mut self, start: usize, from: Slice) {
        self.copy(start, from, Moves::grid([1, from.len], [0, 1], [0, 1]));
    }

    /// Overwrites every element with the first of `from`.
    pub fn fill(&mut self, from: Slice) {
        self.copy(0, from, Moves::grid([1, self.0.len], [0, 0], [0, 1]));
    }
}

/// Only small elements gain from vectors.
fn copy<T: Element>(to: &mut SliceMut, from: &Slice, moves: &Moves) {
    let (to, from) = (to.all().typed::<T>(), from.typed::<T>());
    if const { size_of::<T>() <= 8 } {
        super::vectorized(
            #[inline(always)]
            || move_rows(to, from, moves),
        );
    } else {
        move_rows(to, from, moves);
    }
}

/// The one loop that moves elements.
#[allow(clippy::needless_range_loop)]
#[inline(always)]
fn move_rows<T: Element>(to: &mut [T], from: &[T], moves: &Moves) {
    const RUN: usize = 8;
    let ([rows, cols], steps) = (moves.shape, (moves.from[1], moves.to[1]));
    if const { size_of::<T>() <= 8 } && steps == (1, 1) && (RUN..=4 * RUN).contains(&cols) {
        // A call would cost more than such a row. The last run overlaps the one before it.
        for row in 0..rows {
            let (from, to) =
                (&from[row * moves.from[0]..][..cols], &mut to[row * moves.to[0]..][..cols]);
            for at in [0, RUN, 2 * RUN, 3 * RUN] {
                let at = at.min(cols - RUN);
                to[at..at + RUN].clone_from_slice(&from[at..at + RUN]);
            }
        }
        return;
    }
    for row in 0..rows {
        let (from, to) = (&from[row * moves.from[0]..], &mut to[row * moves.to[0]..]);
        if let Some(between) = moves.between {
            let (from, to) = (&from[..cols], &mut to.as_chunks_mut().0[..cols]);
            let between = between.typed::<T>()[0].clone();
            for col in 0..cols {
                to[col] = [from[col].clone(), between.clone()];
            }
        } else if steps == (1, 1) {
            to[..cols].clone_from_slice(&from[..cols]);
        } else if const { size_of::<T>() <= 16 } && steps == (0, 1) {
            to[..cols].fill(from[0].clone());
        } else if const { size_of::<T>() <= 8 } && steps == (2, 1) {
            let (pairs, last) = (&from.as_chunks::<2>().0[..cols - 1], &from[2 * (cols - 1)]);
            let to = &mut to[..cols];
            for col in 0..cols - 1 {
                to[col].clone_from(&pairs[col][0]);
            }
            to[cols - 1].clone_from(last);
        } else {
            let last = |step: usize| (cols - 1).saturating_mul(step);
            assert!(last(steps.0) < from.len() && last(steps.1) < to.len());
            for col in 0..cols {
                // SAFETY: the last column was checked above.
                unsafe {
                    to.get_unchecked_mut(col * steps.1)
                        .clone_from(from.get_unchecked(col * steps.0))
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_of_owned_elements_move_as_clones() {
        let from = ["a", "b", "c", "d"].map(String::from);
        let mut to = vec![String::new(); 5];
        let mut rest = SliceMut::new(&mut to);
        rest.take(1).fill(Slice::new(&from).skip(3));
        rest.copy(0, Slice::new(&from), Moves::grid([2, 2], [1, 2], [2, 1]));
        assert_eq!(to, ["d", "a", "c", "b", "d"]);
    }

    #[test]
    #[should_panic(expected = "its domain's type")]
    fn another_type_is_refused() {
        Slice::new(&[1_u64]).typed::<f64>();
    }
}
