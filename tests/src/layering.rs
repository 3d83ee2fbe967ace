//! Holds the folders of `core/src` to the order in which `lib.rs` declares them.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

fn core() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("core").join("src")
}

/// The names of the files and folders in `folder`, without endings.
fn entries(folder: &Path) -> BTreeSet<String> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.map(|path| path.file_stem().unwrap().to_str().unwrap().into()).collect()
}

/// The layers, from the bottom up.
fn layers() -> Vec<String> {
    let root = code(&core().join("lib.rs"));
    let declared = root.lines().filter_map(|line| line.strip_suffix(';')?.split_once("mod "));
    declared.map(|(_, name)| name.into()).collect()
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
fn there_are_few_layers_and_each_is_a_folder() {
    let mut expected: BTreeSet<String> = layers().into_iter().collect();
    assert!(expected.iter().all(|layer| core().join(layer).is_dir()), "{expected:?}");
    expected.insert("lib".into());
    assert_eq!(entries(&core()), expected);
    assert!(expected.len() <= 12, "{expected:?}");
}

#[test]
fn a_layer_uses_only_those_before_it() {
    let (order, root) = (layers(), code(&core().join("lib.rs")));
    let layer_of = |name: &str| {
        let exports = |layer: &str| {
            let lines = root.split(&format!("\npub use {layer}::")).collect::<Vec<_>>();
            let mut items = lines[1..].iter().map(|rest| rest.split(';').next().unwrap());
            items.any(|item| item.split([':', '{', ',', '}', ' ', '\n']).any(|own| own == name))
        };
        order.iter().position(|layer| layer == name).or(order.iter().position(|l| exports(l)))
    };
    let mut faults = Vec::new();
    for (rank, layer) in order.iter().enumerate() {
        for file in sources(&core().join(layer)) {
            let path = file.strip_prefix(core()).unwrap();
            let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
            let code = code(&file);
            let through_super = names_after(&"super::".repeat(depth), &code);
            for name in names_after("crate::", &code).into_iter().chain(through_super) {
                // These gather items from everywhere.
                let is_facade = ["prelude", "formats", "__private"].contains(&name);
                if is_facade || layer_of(name) > Some(rank) {
                    faults.push(format!("{path:?} uses `crate::{name}`"));
                }
            }
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn the_parts_of_a_layer_depend_one_way() {
    for layer in layers() {
        let folder = core().join(&layer);
        let uses = |part: &String| -> BTreeSet<String> {
            let path = folder.join(part);
            let files =
                if path.is_dir() { sources(&path) } else { vec![path.with_extension("rs")] };
            let code: String = files.iter().map(|file| code(file)).collect();
            let used = names_after(&format!("crate::{layer}::"), &code).into_iter();
            used.filter(|name| name != part).map(String::from).collect()
        };
        let mut left: Vec<_> = entries(&folder).into_iter().map(|own| (uses(&own), own)).collect();
        while let Some(free) =
            left.iter().position(|(used, _)| left.iter().all(|(_, other)| !used.contains(other)))
        {
            left.remove(free);
        }
        assert!(left.is_empty(), "`{layer}` has a cycle among {left:#?}");
    }
}

#[test]
fn only_the_keys_own_file_spells_a_role() {
    let roles = ["input", "param", "state", "named", "output", "seed", "grad", "updated", "given"];
    for file in sources(&core()).iter().filter(|file| !file.ends_with("support/key.rs")) {
        let code = code(file);
        let spelled = roles.iter().find(|role| code.contains(&format!("\"{role}/")));
        assert_eq!(spelled, None, "in {file:?}");
    }
}
