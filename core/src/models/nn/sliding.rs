//! The geometry that convolution and pooling share.

use crate::graph::{Var, Window};

/// A window along one axis.
#[derive(Clone, Copy)]
pub(super) struct Sliding {
    pub kernel: usize,
    pub stride: usize,
    pub padding: usize,
    pub dilation: usize,
}

impl Sliding {
    /// The window along each axis of `x` after the batch and the channels, or else the recording
    /// fails.
    #[track_caller]
    pub fn windows(all: &[Self], x: Var) -> Option<Vec<Window>> {
        let (dims, axes) = (x.dims(), all.len());
        let windows = (dims.get(2..).filter(|lengths| lengths.len() == axes))
            .and_then(|lengths| all.iter().zip(lengths).map(|(own, &n)| own.window(n)).collect());
        if windows.is_none() {
            let mut each =
                Vec::from_iter(all.iter().map(|Self { kernel, stride, padding, dilation }| {
                    format!("{kernel} (stride {stride}, padding {padding}, dilation {dilation})")
                }));
            each.dedup();
            let window = each.join(" by ");
            Var::fail(format!("cannot slide a {axes}-d window of {window} over shape {dims:?}"));
        }
        windows
    }

    fn window(self, length: usize) -> Option<Window> {
        let Self { kernel, stride, padding, dilation } = self;
        let span = kernel.checked_sub(1)?.checked_mul(dilation).filter(|_| dilation > 0)?;
        let room =
            padding.checked_mul(2)?.checked_add(length.checked_sub(1)?)?.checked_sub(span)?;
        let (count, offset) = (room.checked_div(stride)? + 1, -isize::try_from(padding).ok()?);
        Some(Window { taps: kernel, dilation, count, stride, offset })
    }
}

/// Slides `windows` along the last axes of `x`, padded with zeros. Their taps become new axes, in
/// order, after the batch and the channels, so that a plan can take a few channels at a time.
#[track_caller]
pub(crate) fn unfold(mut x: Var, windows: &[Window]) -> Var {
    // Each unfolding shifts the axes by one, which brings the one before into the same place.
    let axis = x.last_axis().start;
    for &window in windows.iter().rev() {
        let changes_nothing = x
            .dims()
            .get(axis)
            .is_some_and(|&length| Window { dilation: 1, ..window } == Window::span(0, length));
        x = if changes_nothing { x.unsqueeze(2) } else { x.unfold(axis, 2, window, 0.0) };
    }
    x
}
