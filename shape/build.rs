//! Writes the tables that `src/table.rs` describes.

use std::fs::File;
use std::io::{BufWriter, Result, Write};
use std::path::Path;

const LARGEST_OPERAND: usize = 4096;
const ROWS: usize = 1024;
const COLUMNS: usize = 64;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let folder = std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR");
    let mut out = BufWriter::new(File::create(Path::new(&folder).join("tables.rs"))?);

    for n in 0..=LARGEST_OPERAND {
        writeln!(out, "impl ToNumber for Size<{n}> {{ type Number = {}; }}", number(n))?;
    }

    let parameters = columns(|column| format!("const C{column}: usize"));
    let arguments = columns(|column| format!("C{column}"));
    writeln!(out, "pub struct Row<{parameters}>;")?;
    for row in 0..ROWS {
        let sizes = columns(|column| (row * COLUMNS + column).to_string());
        writeln!(out, "impl PickRow for {} {{ type Row = Row<{sizes}>; }}", number(row))?;
    }
    for column in 0..COLUMNS {
        let header = format!("impl<{parameters}> PickColumn<{}>", number(column));
        writeln!(out, "{header} for Row<{arguments}> {{ type Size = Size<C{column}>; }}")?;
    }
    out.flush()
}

fn columns(entry: impl Fn(usize) -> String) -> String {
    (0..COLUMNS).map(entry).collect::<Vec<_>>().join(", ")
}

/// typenum's type for `n`. It has an alias for each number up to 1,024.
fn number(n: usize) -> String {
    match n {
        ..=1024 => format!("typenum::U{n}"),
        _ => format!("typenum::UInt<{}, typenum::B{}>", number(n / 2), n % 2),
    }
}
