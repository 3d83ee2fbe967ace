//! The box of a certificate: each input's range or fixed values, and its shape.

use std::collections::BTreeMap;
use std::path::PathBuf;

use clap::Args;
use ulpine::Approx;
use ulpine::certificate::{Certificate, InputBox};
use ulpine::ndarray::{ArrayD, Axis, arr0};
use ulpine::onnx::{Dimension, OnnxModel, Port};

use crate::arrays::Archive;
use crate::failure::{Failure, Result, quoted};
use crate::inputs::{self, Inputs, takes};
use crate::values::named;

#[derive(Args)]
pub struct Ranges {
    /// Let each element of a float input be anywhere from LO to HI
    #[arg(long, value_name = "NAME=LO:HI", value_parser = range, num_args = 1..)]
    range: Vec<(String, [f64; 2])>,
    /// A range for each element, as in `numpy.stack([low, high])`. Both ends are broadcast
    #[arg(long, value_name = "NAME=FILE", num_args = 1..)]
    range_file: Vec<String>,
    /// Fix an input at these values. Of an input that has a range, only the shape is used
    #[arg(long, value_name = "NAME=FILE", num_args = 1..)]
    input: Vec<String>,
    /// The length of a symbolic axis, as in batch=8 [default: as in --input, or else 1]
    #[arg(long, value_name = "NAME=LENGTH", value_parser = axis)]
    axis: Vec<(String, usize)>,
    /// The shape of an input that has a range, as in x=8,784
    #[arg(long, value_name = "NAME=SHAPE", value_parser = shape)]
    shape: Vec<(String, Vec<usize>)>,
}

fn range(text: &str) -> Result<(String, [f64; 2]), String> {
    const FORM: &str = "NAME=LO:HI, as in x=-1:1";
    let (name, ends) = named(text, FORM)?;
    let ends = ends.split(':').map(|end| end.trim().parse()).collect::<Result<Vec<f64>, _>>();
    Ok((name, ends.ok().and_then(|ends| ends.try_into().ok()).ok_or(format!("write {FORM}"))?))
}

fn length(text: &str) -> Result<usize, String> {
    let length = text.trim().parse().ok().filter(|&length| length > 0);
    length.ok_or_else(|| format!("{text:?} is not a length of 1 or more"))
}

fn axis(text: &str) -> Result<(String, usize), String> {
    let (name, value) = named(text, "NAME=LENGTH, as in batch=8")?;
    Ok((name, length(value)?))
}

fn shape(text: &str) -> Result<(String, Vec<usize>), String> {
    let (name, value) = named(text, "NAME=SHAPE, as in x=8,784")?;
    let lengths = value.trim_matches(['(', ')', '[', ']']).split_terminator([',', 'x']);
    Ok((name, lengths.map(length).collect::<Result<_, _>>()?))
}

type Ends<'a> = BTreeMap<&'a str, [ArrayD<f64>; 2]>;

impl Ranges {
    /// The box, and arrays to import the model with.
    pub fn resolve(&self, model: &OnnxModel) -> Result<(InputBox, Inputs)> {
        let (mut inputs, all) = (Inputs::read(&self.input, model)?, inputs::all_ports(model));
        let ends = self.ends(&all, &mut inputs.files)?;
        let is_given = |name: &str| ends.contains_key(name) || inputs.arrays.contains_key(name);
        let overriding = model.optional_inputs().iter().filter(|port| is_given(&port.name));
        let ports = &Vec::from_iter(model.inputs().iter().chain(overriding).cloned());
        let problems = ports.iter().filter_map(|port| problem(port, &ends, &inputs));
        Failure::unless_none(problems.collect())?;

        let mut shapes: BTreeMap<&str, Vec<usize>> = (ports.iter())
            .filter_map(|port| Some((&*port.name, inputs.arrays.get(&port.name)?.shape().into())))
            .collect();
        for (name, shape) in &self.shape {
            let other = shapes.insert(name, shape.clone()).filter(|other| other != shape);
            if !ends.contains_key(&**name) || other.is_some() {
                let why =
                    if other.is_some() { "has another shape already" } else { "has no range" };
                return Err(Failure::bad_input(format!(
                    "`--shape` names {}, which {why}",
                    quoted(name)
                )));
            }
        }
        let mut lengths = self.lengths(ports, &shapes)?;
        for port in ports.iter().filter(|port| ends.contains_key(&*port.name)) {
            let shape = match shapes.remove(&*port.name) {
                Some(shape) => shape,
                None => choose_shape(port, &mut lengths, &mut inputs.notes)?,
            };
            if inputs.arrays.insert(port.name.clone(), placeholder(&port.name, &shape)?).is_some() {
                let name = quoted(&port.name);
                inputs
                    .notes
                    .push(format!("{name} has a range, so its `--input` gave only its shape."));
            }
        }
        let add = |all: InputBox, (name, [low, high]): (&&str, &[ArrayD<f64>; 2])| {
            all.each(name, low, high)
        };
        Ok((ends.iter().fold(InputBox::new(), add), inputs))
    }

    fn ends<'a>(&'a self, ports: &'a [Port], files: &mut Vec<PathBuf>) -> Result<Ends<'a>> {
        let mut given: Vec<_> = self
            .range
            .iter()
            .map(|(name, ends)| (name, ends.map(|end| arr0(end).into_dyn())))
            .collect();
        for argument in &self.range_file {
            let (name, path) = inputs::split(argument, ports)?;
            let name = name.ok_or_else(|| Failure::bad_input("write `--range-file NAME=FILE`"))?;
            let both =
                Archive::open(path)?.one(std::slice::from_ref(name))?.to_floats()?.values::<f64>();
            if both.shape().first() != Some(&2) {
                let problem = format!(
                    "it has shape {:?}, but its first axis must be [low, high]",
                    both.shape()
                );
                return Err(Failure::in_file(path, problem));
            }
            given.push((name, [0, 1].map(|end| both.index_axis(Axis(0), end).to_owned())));
            files.push(path.into());
        }
        let mut ends = Ends::new();
        for (name, range) in given {
            if !ports.iter().any(|port| port.name == *name) {
                let name = quoted(name);
                return Err(Failure::bad_input(format!(
                    "there is no input {name} to give a range: {}",
                    takes(ports)
                )));
            }
            if ends.insert(name, range).is_some() {
                return Err(Failure::bad_input(format!("{} is given two ranges", quoted(name))));
            }
        }
        Ok(ends)
    }

    /// The lengths of the symbolic axes that the flags and the known `shapes` give.
    fn lengths<'a>(
        &'a self,
        ports: &'a [Port],
        shapes: &BTreeMap<&str, Vec<usize>>,
    ) -> Result<BTreeMap<&'a str, usize>> {
        let flags = self.axis.iter().map(|(name, length)| (&**name, *length));
        let axes = || ports.iter().flat_map(|port| port.axes.iter().flatten());
        if let Some((name, _)) =
            flags.clone().find(|&(name, _)| !axes().any(|own| symbol(own) == Some(name)))
        {
            let name = quoted(name);
            return Err(Failure::bad_input(format!(
                "there is no symbolic axis {name}: {}",
                takes(ports)
            )));
        }
        let known = ports
            .iter()
            .filter_map(|port| Some(port.axes.as_ref()?.iter().zip(shapes.get(&*port.name)?)));
        let known = known.flatten().filter_map(|(axis, &length)| Some((symbol(axis)?, length)));
        let mut lengths = BTreeMap::new();
        for (name, length) in flags.chain(known) {
            if let Some(other) = lengths.insert(name, length).filter(|&other| other != length) {
                let name = quoted(name);
                return Err(Failure::bad_input(format!(
                    "the axis {name} is given as {other} and as {length}"
                )));
            }
        }
        Ok(lengths)
    }
}

fn symbol(axis: &Dimension) -> Option<&str> {
    if let Dimension::Symbolic(name) = axis { Some(name) } else { None }
}

/// Why a certificate cannot be about `port` as the flags describe it.
fn problem(port: &Port, ends: &Ends, inputs: &Inputs) -> Option<String> {
    let (name, given) = (port.name.escape_debug(), inputs.arrays.get(&port.name));
    let problem = match (port.element.is_float(), ends.contains_key(&*port.name), given) {
        (.., Some(array)) if array.shape().contains(&0) => {
            "is empty, which a certificate cannot record".into()
        }
        (true, false, None) => format!(
            "has no range: give `--range {name}=LO:HI`, or fix it with `--input {name}=FILE`"
        ),
        (false, true, _) | (false, _, None) => {
            format!(
                "holds no floats, so it takes no range and must be fixed: give `--input {name}=FILE`"
            )
        }
        _ => return None,
    };
    Some(format!("the input `{port}` {problem}"))
}

/// A shape for `port`, in which an axis that nothing decides has length 1.
fn choose_shape<'a>(
    port: &'a Port,
    lengths: &mut BTreeMap<&'a str, usize>,
    notes: &mut Vec<String>,
) -> Result<Vec<usize>> {
    let flag = format!("`--shape {}=SHAPE`", port.name.escape_debug());
    let no_axes =
        || Failure::bad_input(format!("the model gives no axes for `{port}`: give {flag}"));
    let mut assume = |axis: String, flag: &str| {
        notes.push(format!(
            "{axis} was taken to be 1, and no other length is covered: give {flag} for another."
        ));
        1
    };
    let length = |(index, axis): (usize, &'a Dimension)| match axis {
        Dimension::Fixed(length) => *length,
        Dimension::Symbolic(name) => *(lengths.entry(name)).or_insert_with(|| {
            assume(format!("The axis `{axis}`"), &format!("`--axis {axis}=LENGTH`"))
        }),
        Dimension::Unknown => assume(format!("Axis {index} of {}", quoted(&port.name)), &flag),
    };
    Ok(port.axes.as_ref().ok_or_else(no_axes)?.iter().enumerate().map(length).collect())
}

/// Stands in for an input that has a range, of which only the shape counts.
pub fn placeholder(name: &str, shape: &[usize]) -> Result<Approx> {
    let len = shape.iter().fold(1_usize, |len, &length| len.saturating_mul(length.max(1)));
    if len > Certificate::MOST_ELEMENTS {
        let (name, most) = (quoted(name), Certificate::MOST_ELEMENTS);
        return Err(Failure::bad_input(format!(
            "{name} would have shape {shape:?}, which is over a certificate's limit of {most} \
             elements"
        )));
    }
    Ok(Approx::new(&ArrayD::<f32>::zeros(shape)))
}
