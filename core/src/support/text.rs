//! Names from models and files, made safe to show, and sizes in words.

use std::ops::Range;

use unicode_width::UnicodeWidthStr;
use unit_prefix::NumberPrefix;

/// `text` with its control characters, line breaks and invisible or reordering characters spelled
/// out, as in `\u{1b}`, so that a terminal shows it and does not obey it.
///
/// Quotes and backslashes stay as they are, so applying it twice changes nothing.
///
/// ```
/// assert_eq!(ulpine::printable("café's \u{1b}[2J\u{202e}"), r"café's \u{1b}[2J\u{202e}");
/// ```
pub fn printable(text: &str) -> String {
    const KEPT: [char; 3] = ['"', '\'', '\\'];
    let mut shown = String::with_capacity(text.len());
    for piece in text.split_inclusive(KEPT) {
        let body = piece.strip_suffix(KEPT).unwrap_or(piece);
        shown.extend(body.escape_debug());
        shown.push_str(&piece[body.len()..]);
    }
    shown
}

/// A name as sentences show it.
pub(crate) fn quoted(name: &str) -> String {
    format!("`{}`", printable(name))
}

/// The first four of `names`, [`quoted`], and how many more there are. `None` if there are none.
pub(crate) fn first_few<'a>(mut names: impl Iterator<Item = &'a String>) -> Option<String> {
    let shown = Vec::from_iter(names.by_ref().take(4).map(|name| quoted(name))).join(", ");
    match names.count() {
        0 => Some(shown).filter(|shown| !shown.is_empty()),
        more => Some(format!("{shown} and {more} more")),
    }
}

/// The same as [`printable`], for a message that may have several lines.
pub(crate) fn printable_lines(message: &str) -> String {
    message.split('\n').map(printable).collect::<Vec<_>>().join("\n")
}

/// `text` made [`printable`], and without its middle if it has more than `most` bytes.
pub(crate) fn excerpt(text: impl ToString, most: usize) -> String {
    let text = text.to_string();
    if text.len() <= most {
        return printable(&text);
    }
    let head = &text[..text.floor_char_boundary(most / 2)];
    let tail = &text[text.ceil_char_boundary(text.len() - most / 2)..];
    printable(&format!("{head}…{tail}"))
}

/// So many `bytes`, as in `1.50 GiB`.
pub(crate) fn size(bytes: u64) -> String {
    match NumberPrefix::binary(bytes as f64) {
        NumberPrefix::Standalone(_) => format!("{bytes} B"),
        NumberPrefix::Prefixed(prefix, number) => format!("{number:.2} {prefix}B"),
    }
}

/// Indented JSON that is safe to print too: what [`printable`] spells out is a `\u` escape in it.
#[cfg(feature = "files")]
pub fn printable_json(value: &serde_json::Value) -> String {
    // Such characters can stand only inside strings, where the escape means the same.
    let is_shown = |c: char| c == '\n' || (' '..='~').contains(&c) || c.escape_debug().len() == 1;
    let mut json = String::new();
    for c in format!("{value:#}").chars() {
        if is_shown(c) {
            json.push(c);
        } else {
            json.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        }
    }
    json
}

/// A table whose columns line up as text too. Those in `to_the_right` are aligned so.
pub(crate) fn markdown_table(
    header: &[&str],
    to_the_right: Range<usize>,
    mut rows: Vec<Vec<String>>,
) -> String {
    rows.insert(0, header.iter().map(|&name| name.into()).collect());
    let mut lines = vec![String::from("|"); rows.len() + 1];
    for column in 0..header.len() {
        let width = rows.iter().fold(0, |width, row| row[column].width().max(width));
        lines[1] += &format!("{}|", "-".repeat(width + 2));
        for (index, row) in rows.iter().enumerate() {
            let (cell, gap) = (&row[column], &" ".repeat(width - row[column].width()));
            let [left, right] =
                if to_the_right.contains(&column) { [gap, cell] } else { [cell, gap] };
            lines[index + usize::from(index > 0)] += &format!(" {left}{right} |");
        }
    }
    lines.join("\n")
}
