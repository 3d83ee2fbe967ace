//! A progress bar for work that turns out to be long. It shows only on a terminal.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

const PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Progress {
    start: Instant,
    total: usize,
    bar: Option<ProgressBar>,
}

impl Progress {
    pub fn new(total: usize) -> Self {
        Self { start: Instant::now(), total, bar: None }
    }

    pub fn reach(&mut self, done: usize, label: impl FnOnce() -> String) {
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
