//! Holds the modules of `core` to the order of the table in `docs/architecture.md`.

use std::fs;
use std::path::{Path, PathBuf};

/// The modules, in the table's order.
fn documented(page: &str) -> Vec<&str> {
    let section = page.split("\n## ").find(|text| text.starts_with("Modules of `core`")).unwrap();
    let cells = section.lines().filter_map(|row| row.strip_prefix('|')?.split('|').next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect()
}

/// The Rust files in a folder, at any depth.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|ending| ending == "rs")).collect()
}

/// A file without its comment lines, whose links may point anywhere.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    text.split_inclusive('\n').filter(|line| !line.trim_start().starts_with("//")).collect()
}

fn word(text: &str) -> &str {
    text.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

/// The first name of each path that follows `prefix`, in a `{..}` group too.
fn names_after<'a>(prefix: &str, code: &'a str) -> Vec<&'a str> {
    let mut names = Vec::new();
    for rest in code.split(prefix).skip(1) {
        names.push(word(rest));
        let mut depth = 0;
        for (at, c) in rest.char_indices() {
            depth += i32::from(c == '{') - i32::from(c == '}');
            match (depth, c) {
                (..=0, _) => break,
                (1, '{' | ',') => names.push(word(&rest[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

#[test]
fn paths_are_found_in_groups_and_in_expressions() {
    let code = "use crate::{a::{b, c}, D,\n};\nfn f() { crate::e::g(h, i) }";
    assert_eq!(names_after("crate::", code), ["a", "D", "e"]);
}

#[test]
fn a_module_uses_only_those_before_it() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let page = fs::read_to_string(repository.join("docs/architecture.md")).unwrap();
    let (order, src) = (documented(&page), repository.join("core/src"));
    let root = code(&src.join("lib.rs"));
    let rank = |name: &str| {
        let exports = |module: &str| names_after(&format!("\npub use {module}::"), &root);
        order.iter().position(|&module| module == name || exports(module).contains(&name))
    };

    let mut faults = Vec::new();
    for file in sources(&src).iter().filter(|file| !file.ends_with("src/lib.rs")) {
        let path = file.strip_prefix(&src).unwrap();
        let own = word(path.to_str().unwrap());
        assert!(order.contains(&own), "the table lacks `{own}`");
        let (code, depth) =
            (code(file), path.iter().count() - usize::from(path.ends_with("mod.rs")));
        for name in names_after("crate::", &code) {
            // These gather items from everywhere.
            let is_facade = ["prelude", "formats", "__private"].contains(&name);
            if is_facade || rank(name) > rank(own) {
                faults.push(format!("{path:?} uses `crate::{name}`"));
            }
        }
        for name in names_after(&"super::".repeat(depth), &code) {
            if order.contains(&name) && rank(name) > rank(own) {
                faults.push(format!("{path:?} reaches `{name}` through `super`"));
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}
