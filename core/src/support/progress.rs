//! A progress bar for work that turns out to be long. It shows only on a terminal, and only with
//! the feature `progress`.

use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Progress {
    start: Instant,
    total: usize,
    #[cfg(feature = "progress")]
    bar: Option<indicatif::ProgressBar>,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        Self {
            start: Instant::now(),
            total,
            #[cfg(feature = "progress")]
            bar: None,
        }
    }

    #[cfg(not(feature = "progress"))]
    pub fn reach(&mut self, _done: usize, _label: impl FnOnce() -> String) {}

    #[cfg(feature = "progress")]
    pub fn reach(&mut self, done: usize, label: impl FnOnce() -> String) {
        use std::sync::LazyLock;

        use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

        static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);
        if self.bar.is_none() && self.start.elapsed() > PATIENCE {
            let style = ProgressStyle::with_template("{msg} {bar:40} {pos}/{len}");
            let bar = ProgressBar::new(self.total as u64).with_finish(ProgressFinish::AndClear);
            let bar = bar.with_style(style.expect("the template is valid")).with_message(label());
            self.bar = Some(BARS.add(bar));
        }
        if let Some(bar) = &self.bar {
            bar.set_position(done as u64);
        }
    }
}
