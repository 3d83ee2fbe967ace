//! Writes an ONNX file from a few statements, separated by `;`:
//!
//! - `opset 13`, which is 23 otherwise;
//! - `in x f32[2,n]`, an input, and `let w i64[2] {0,1}`, an initializer. Elements that are not
//!   listed are drawn from −2 to 2, or above 0 after `{+}`. `location=FILE` makes them external;
//! - `y,z = Split x _ axis=1 alpha=0.5 perm=[1,0] mode=edge`, a node called `make_y`;
//! - `out y f16`, an output. With none, the last node's first output is one, of type f32;
//! - `graph g a,b -> c,d`, some statements and `end`, which a later attribute names as `body=@g`;
//! - `function F a,b -> c`, some statements and `end`, which a node calls as `local.F`. Inside it,
//!   `alpha=$rate` refers to an attribute of the call.

use std::collections::BTreeMap;
use std::path::Path;

use ndarray::ArrayD;
use ulpine::float::BinaryFormat;
use ulpine::onnx::{OnnxContext, OnnxModel};
use ulpine::{Approx, Evaluate, Result};

/// A symbolic axis has this length in the inputs that are drawn.
const SYMBOLIC: usize = 2;
/// A larger tensor is written with no elements.
const MOST_ELEMENTS: usize = 1 << 16;

fn varint(mut x: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while x >= 128 {
        bytes.push(x as u8 | 128);
        x >>= 7;
    }
    bytes.push(x as u8);
    bytes
}

pub fn integer(field: u64, x: i64) -> Vec<u8> {
    [varint(field << 3), varint(x as u64)].concat()
}

pub fn bytes(field: u64, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [&varint(field << 3 | 2), &varint(content.len() as u64), content].concat()
}

fn type_number(name: &str) -> Option<i64> {
    let names =
        "f32 u8 i8 u16 i16 i32 i64 string bool f16 f64 u32 u64 _ _ bf16 f8 f8uz _ _ _ _ f4 e8";
    Some(names.split(' ').position(|own| own == name)? as i64 + 1)
}

fn list(text: &str) -> impl Iterator<Item = &str> {
    text.split([',', '[', ']', '{', '}']).filter(|item| !item.is_empty())
}

/// A tensor as `TYPE[AXES]` and the words after it.
struct Tensor<'a> {
    element: &'a str,
    axes: Vec<&'a str>,
    rest: &'a [&'a str],
    seed: usize,
}

impl<'a> Tensor<'a> {
    fn new(name: &str, declared: &'a str, rest: &'a [&'a str]) -> Option<Self> {
        let (element, axes) = declared.split_once('[')?;
        let seed = name.bytes().fold(0, |seed, byte| (seed * 31 + usize::from(byte)) % 9973);
        Some(Self { element, axes: list(axes).collect(), rest, seed })
    }

    fn dims(&self) -> Option<Vec<usize>> {
        let dims: Vec<usize> =
            self.axes.iter().map(|axis| axis.parse().unwrap_or(SYMBOLIC)).collect();
        let len = dims.iter().try_fold(1_usize, |len, &length| len.checked_mul(length.max(1)))?;
        (len <= MOST_ELEMENTS).then_some(dims)
    }

    fn is_float(&self) -> bool {
        self.element.contains('f')
    }

    /// The listed elements, repeated, or else those that `draw` makes of numbers from 0 to 1.
    fn elements<T: std::str::FromStr + Copy>(&self, draw: impl Fn(f64) -> T) -> Option<ArrayD<T>> {
        let (dims, given) = (self.dims()?, self.rest.first().filter(|word| word.starts_with('{')));
        let listed: Vec<T> = list(given.unwrap_or(&"")).filter_map(|x| x.parse().ok()).collect();
        let element = |at: usize| match listed.len() {
            0 => draw(
                (((at + self.seed) * (at + 7919) * 104_729 + self.seed) % 99_991) as f64 / 99_991.0,
            ),
            len => listed[at % len],
        };
        ArrayD::from_shape_vec(dims.clone(), (0..dims.iter().product()).map(element).collect()).ok()
    }

    fn floats(&self) -> Option<ArrayD<f64>> {
        let is_positive = self.rest.first() == Some(&"{+}");
        self.elements(|x| if is_positive { 0.1 + 2.0 * x } else { 4.0 * x - 2.0 })
    }

    fn integers(&self) -> Option<ArrayD<i64>> {
        self.elements(|x| (x * 2.0) as i64)
    }

    fn input(&self) -> Option<Approx> {
        Some(match self.element {
            "f64" => Approx::new(&self.floats()?),
            _ if self.is_float() => Approx::new(&self.floats()?.mapv(|x| x as f32)),
            _ => Approx::new(&self.integers()?),
        })
    }

    fn raw_data(&self) -> Option<Vec<u8>> {
        let bits: usize = self.element.trim_start_matches(char::is_alphabetic).parse().unwrap_or(8);
        let narrow = |format: BinaryFormat, x: f64| format.encode(format.round(x) as f32).into();
        let words = match self.element {
            "f64" => self.floats()?.mapv(f64::to_bits),
            "f32" => self.floats()?.mapv(|x| (x as f32).to_bits().into()),
            "f16" => self.floats()?.mapv(|x| narrow(BinaryFormat::F16, x)),
            "f8" => self.floats()?.mapv(|x| narrow(BinaryFormat::E4M3, x)),
            "bf16" => self.floats()?.mapv(|x| narrow(BinaryFormat::BF16, x)),
            _ => self.integers()?.mapv(|x| x as u64),
        };
        Some(words.iter().flat_map(|word| word.to_le_bytes().into_iter().take(bits / 8)).collect())
    }

    fn message(&self, name: &str) -> Option<Vec<u8>> {
        let mut fields = vec![bytes(8, name), integer(2, type_number(self.element)?)];
        fields.extend(self.axes.iter().filter_map(|axis| Some(integer(1, axis.parse().ok()?))));
        let entries: Vec<_> = self.rest.iter().filter_map(|word| word.split_once('=')).collect();
        fields.extend(
            entries.iter().map(|(key, value)| bytes(13, [bytes(1, key), bytes(2, value)].concat())),
        );
        fields.push(if entries.is_empty() {
            bytes(9, self.raw_data().unwrap_or_default())
        } else {
            integer(14, 1)
        });
        Some(fields.concat())
    }
}

fn value_info(name: &str, element: &str, axes: Option<&[&str]>) -> Option<Vec<u8>> {
    let axis = |axis: &&str| {
        bytes(1, axis.parse().map_or_else(|_| bytes(2, axis), |length| integer(1, length)))
    };
    let shape = axes.map(|axes| bytes(2, axes.iter().flat_map(axis).collect::<Vec<u8>>()));
    let tensor = [integer(1, type_number(element)?), shape.unwrap_or_default()].concat();
    Some([bytes(1, name), bytes(2, bytes(1, tensor))].concat())
}

/// The subgraphs so far, by name.
type Graphs<'a> = BTreeMap<&'a str, Vec<u8>>;

fn attribute(name: &str, value: &str, graphs: &Graphs) -> Option<Vec<u8>> {
    let (kind, content) = if let Some(graph) = value.strip_prefix('@') {
        (5, bytes(6, graphs.get(graph)?))
    } else if let Some(argument) = value.strip_prefix('$') {
        (0, bytes(21, argument))
    } else if value.strip_prefix('[').is_some_and(|own| own.starts_with(char::is_uppercase)) {
        (8, list(value).flat_map(|word| bytes(9, word)).collect())
    } else if let Some(x) = value.parse().ok().or(type_number(value)) {
        (2, integer(3, x))
    } else if let Ok(x) = value.parse::<f32>() {
        (1, [&[2 << 3 | 5], &x.to_le_bytes()[..]].concat())
    } else if value.starts_with('[') {
        (7, list(value).filter_map(|x| x.parse().ok()).flat_map(|x| integer(8, x)).collect())
    } else if let Some(at) = value.find('{') {
        (4, bytes(5, Tensor::new(name, &value[..at], &[&value[at..]])?.message("")?))
    } else {
        (3, bytes(4, value))
    };
    Some([bytes(1, name), content, integer(20, kind)].concat())
}

fn node(outputs: &str, operator: &str, words: &[&str], graphs: &Graphs) -> Option<Vec<u8>> {
    let (domain, operator) = operator.rsplit_once('.').unwrap_or(("", operator));
    let name = format!("make_{}", list(outputs).next()?);
    let mut fields = vec![bytes(3, name), bytes(4, operator), bytes(7, domain)];
    fields.extend(list(outputs).map(|name| bytes(2, name)));
    for word in words {
        fields.push(match word.split_once('=') {
            Some((name, value)) => bytes(5, attribute(name, value, graphs)?),
            None => bytes(1, if *word == "_" { "" } else { word }),
        });
    }
    Some(fields.concat())
}

/// A model's file, and inputs for it.
pub struct File {
    pub bytes: Vec<u8>,
    pub inputs: BTreeMap<String, Approx>,
}

impl File {
    pub fn parse(text: &str) -> Option<Self> {
        Self::with_metadata(text, &[])
    }

    /// Each of `metadata` is the outputs of a node as they are written, a key and its value.
    pub fn with_metadata(text: &str, metadata: &[(&str, &str, &[u8])]) -> Option<Self> {
        let (mut graph, mut inputs, mut opset) = (Vec::new(), BTreeMap::new(), 23);
        let (mut last, mut has_output) = ("", false);
        let (mut open, mut graphs, mut functions) = (Vec::new(), Graphs::new(), Vec::new());
        for statement in text.split(';') {
            match &statement.split_whitespace().collect::<Vec<_>>()[..] {
                [] => {}
                ["opset", version] => opset = version.parse().ok()?,
                &[kind @ ("graph" | "function"), name, given, "->", made] => {
                    open.push((kind, name, [given, made], std::mem::take(&mut graph)));
                }
                ["end"] => {
                    let (kind, name, ports, outer) = open.pop()?;
                    let mut body = std::mem::replace(&mut graph, outer);
                    for (side, names) in (0..).zip(ports) {
                        body.extend(list(names).filter(|&own| own != "_").flat_map(
                            |own| match kind {
                                "graph" => bytes(11 + side, bytes(1, own)),
                                _ => bytes(4 + side, own),
                            },
                        ));
                    }
                    match kind {
                        "graph" => drop(graphs.insert(name, body)),
                        _ => functions
                            .extend(bytes(25, [bytes(1, name), bytes(10, "local"), body].concat())),
                    }
                }
                ["in", name, declared, rest @ ..] => {
                    let tensor = Tensor::new(name, declared, rest)?;
                    graph.extend(bytes(11, value_info(name, tensor.element, Some(&tensor.axes))?));
                    inputs.extend(tensor.input().map(|values| (name.to_string(), values)));
                }
                ["let", name, declared, rest @ ..] => {
                    graph.extend(bytes(5, Tensor::new(name, declared, rest)?.message(name)?));
                }
                ["out", name, element] => {
                    graph.extend(bytes(12, value_info(name, element, None)?));
                    has_output = true;
                }
                [outputs, "=", operator, words @ ..] => {
                    let mut node = node(outputs, operator, words, &graphs)?;
                    for (_, key, value) in metadata.iter().filter(|own| own.0 == *outputs) {
                        node.extend(bytes(9, [bytes(1, key), bytes(2, value)].concat()));
                    }
                    let is_in_function = open.last().is_some_and(|own| own.0 == "function");
                    graph.extend(bytes(if is_in_function { 7 } else { 1 }, node));
                    last = list(outputs).next()?;
                }
                _ => return None,
            }
        }
        if !has_output {
            graph.extend(bytes(12, value_info(last, "f32", None)?));
        }
        Some(Self {
            bytes: [bytes(7, graph), functions, bytes(8, integer(2, opset))].concat(),
            inputs,
        })
    }

    #[track_caller]
    pub fn new(text: &str) -> Self {
        Self::parse(text).expect("the text is a model")
    }

    /// Writes it as `model.onnx` in `folder`, and loads that.
    pub fn load_in(&self, folder: &Path) -> Result<OnnxModel> {
        std::fs::write(folder.join("model.onnx"), &self.bytes).unwrap();
        OnnxModel::load(folder.join("model.onnx"))
    }

    pub fn load(&self) -> Result<OnnxModel> {
        self.load_in(tempfile::tempdir().unwrap().path())
    }

    pub fn context(&self) -> Result<OnnxContext> {
        self.load()?.context(self.inputs.clone())
    }
}

#[track_caller]
pub fn context(text: &str) -> OnnxContext {
    File::new(text).context().unwrap_or_else(|error| panic!("{text}: {error}"))
}

#[track_caller]
pub fn refusal(text: &str) -> String {
    File::new(text).context().err().unwrap_or_else(|| panic!("{text} is not refused")).to_string()
}

/// `x` as the elements of a tensor.
pub fn listed(x: &[f32]) -> String {
    format!("{x:?}").replace(' ', "").replace('[', "{").replace(']', "}")
}

/// `context` with the backward pass of a cotangent whose elements differ.
pub fn with_gradients(context: &OnnxContext) -> Result<OnnxContext> {
    let shape = context.cotangent_shape()?;
    let weights = (0..shape.iter().product()).map(|at: usize| (at * 5 % 7) as f32 / 4.0 - 0.625);
    context.backward(&Approx::new(&ArrayD::from_shape_vec(shape, weights.collect()).unwrap()))
}

/// The elements of the output `y` in f32.
#[track_caller]
pub fn computed(text: &str) -> Vec<f32> {
    context(text).runtime().unwrap().remove("output/y").unwrap().into_iter().collect()
}
