//! Turns the values of `--input` into arrays by name.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ulpine::onnx::{OnnxModel, Port};
use ulpine::{Approx, Role};

use crate::arrays::Archive;
use crate::failure::{Failure, Result, listed, quoted};

#[derive(Default)]
pub struct Inputs {
    pub arrays: BTreeMap<String, Approx>,
    pub files: Vec<PathBuf>,
    pub notes: Vec<String>,
}

impl Inputs {
    /// Each of `arguments` is `NAME=FILE`, or a file whose keys are names.
    pub fn read(arguments: &[String], model: &OnnxModel) -> Result<Self> {
        let (mut inputs, ports) = (Self::default(), &all_ports(model));
        for argument in arguments {
            let (name, path) = split(argument, ports)?;
            let archive = Archive::open(path)?;
            // A lone array is the only input that is needed, unless it names another.
            let is_optional = |port: &Port| archive.find(&spellings(&port.name)).is_some();
            let needed =
                if model.optional_inputs().iter().any(is_optional) { &[] } else { model.inputs() };
            match (name, needed, &archive.keys[..]) {
                (Some(name), ..) | (None, [Port { name, .. }], [_]) => {
                    inputs.add(name, archive.one(&spellings(name))?)?;
                    if archive.find(&spellings(name)).is_none() && !archive.keys[0].is_empty() {
                        let (name, key) = (quoted(name), quoted(&archive.keys[0]));
                        inputs.notes.push(format!("{name} is {key}, the only array in {path:?}."));
                    }
                }
                _ => inputs.add_all(&archive, path, ports)?,
            }
            inputs.files.push(path.into());
        }
        Ok(inputs)
    }

    fn add(&mut self, name: &str, array: Approx) -> Result<()> {
        match self.arrays.insert(name.into(), array) {
            None => Ok(()),
            Some(_) => {
                Err(Failure::bad_input(format!("the input {} is given twice", quoted(name))))
            }
        }
    }

    fn add_all(&mut self, archive: &Archive, path: &Path, ports: &[Port]) -> Result<()> {
        let keyed = |port| Some((archive.find(&spellings(port))?.as_str(), port));
        let names: BTreeMap<&str, &str> =
            ports.iter().map(|port| &*port.name).filter_map(keyed).collect();
        if names.is_empty() {
            let held = match &archive.keys[..] {
                [only] if only.is_empty() => "one array with no name".into(),
                keys => listed(keys),
            };
            let advice = "write `--input NAME=FILE`, or save the arrays under the inputs' names";
            let problem = format!("it holds {held}, but {}: {advice}", takes(ports));
            return Err(Failure::in_file(path, problem));
        }
        for (key, array) in archive.read(&mut |key| names.contains_key(key))? {
            self.add(names[&*key], array)?;
        }
        let unused: Vec<_> =
            archive.keys.iter().filter(|key| !names.contains_key(&***key)).collect();
        if !unused.is_empty() {
            self.notes
                .push(format!("Not inputs, and so not read from {path:?}: {}.", listed(unused)));
        }
        Ok(())
    }
}

/// The inputs of `model`, with those that have a default.
pub fn all_ports(model: &OnnxModel) -> Vec<Port> {
    [model.inputs(), model.optional_inputs()].concat()
}

/// The keys that an input may have in an archive. The second is a run folder's.
fn spellings(name: &str) -> [String; 2] {
    [name.into(), Role::Input.key(name).to_string()]
}

pub fn takes(ports: &[Port]) -> String {
    format!("the model takes {}", listed(ports.iter().map(Port::to_string)))
}

/// The input that `argument` names, if any, and its file.
///
/// Both may hold a `=`, so the model's names and the files that exist decide where it is cut.
pub fn split<'a>(argument: &'a str, ports: &'a [Port]) -> Result<(Option<&'a String>, &'a Path)> {
    let cut = |port: &'a Port| {
        let file = argument.strip_prefix(&port.name)?.strip_prefix('=')?;
        Some((Some(&port.name), Path::new(file)))
    };
    let readings: Vec<_> =
        ports.iter().filter_map(cut).chain([(None, Path::new(argument))]).collect();
    let existing: Vec<_> = readings.iter().copied().filter(|(_, path)| path.exists()).collect();
    match (&existing[..], argument.split_once('=')) {
        (&[(Some(a), first), (Some(b), second), ..], _) => Err(Failure::bad_input(format!(
            "{} may be {first:?} for {} or {second:?} for {}: start the path with `./`",
            quoted(argument),
            quoted(a),
            quoted(b)
        ))),
        (&[reading, ..], _) => Ok(reading),
        ([], Some((name, _))) if readings.len() == 1 => Err(Failure::bad_input(format!(
            "there is no input {} and no file {argument:?}: {}",
            quoted(name),
            takes(ports)
        ))),
        ([], _) => Ok(readings[0]),
    }
}
