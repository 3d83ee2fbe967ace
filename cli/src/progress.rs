//! Says on a terminal what is being done. The library draws its bars under that line.

use console::Term;

/// Runs `work`, with `stage` on the standard error until it ends.
pub fn during<T>(stage: &str, work: impl FnOnce() -> T) -> T {
    let terminal = Term::stderr();
    let is_shown = terminal.is_term() && !console::is_dumb() && terminal.write_line(stage).is_ok();
    let result = work();
    if is_shown {
        let _ = terminal.clear_last_lines(1);
    }
    result
}
