//! The attributes that an operator takes, and those that a node gives.

use super::loader::Subgraph;
use super::proto::{self, kind};
use super::stored::{Reader, Stored};
use super::{ElementType, Outcome, quoted};

/// An attribute's name, and the values of it that are supported.
pub(super) enum Takes {
    Int(&'static str),
    Only(&'static str, i64),
    Ints(&'static str),
    Float(&'static str),
    Floats(&'static str),
    Word(&'static str, &'static [&'static str]),
    Words(&'static str, &'static [&'static str]),
    Text(&'static str),
    Element(&'static str),
    Tensor(&'static str),
    Graph(&'static str),
}

impl Takes {
    pub fn name(&self) -> &'static str {
        use Takes::*;
        let (Int(name)
        | Only(name, _)
        | Ints(name)
        | Float(name)
        | Floats(name)
        | Word(name, _)
        | Words(name, _)
        | Graph(name)
        | Text(name)
        | Element(name)
        | Tensor(name)) = self;
        name
    }
}

/// The value of an attribute.
#[derive(Clone, Debug)]
pub enum Setting {
    /// An integer.
    Int(i64),
    /// A list of integers.
    Ints(Vec<i64>),
    /// A number.
    Float(f64),
    /// A word or a text.
    Text(String),
    /// An element type.
    Element(ElementType),
}

pub(super) enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    Float(f64),
    Floats(Vec<f32>),
    Text(String),
    Element(ElementType),
    Tensor(Stored),
    Words(Vec<String>),
    Graph(Box<Subgraph>),
}

impl Attribute {
    /// The outer error says what is broken, and the inner one names what is not supported.
    pub fn new(
        given: proto::Attribute,
        takes: &Takes,
        reader: &mut Reader,
    ) -> Outcome<Outcome<Self>> {
        let setting = match (takes, given.kind, given.t) {
            (Takes::Floats(_), kind::FLOATS, _) => return Ok(Ok(Self::Floats(given.floats))),
            (Takes::Tensor(_), kind::TENSOR, Some(tensor)) => {
                return Ok(match ElementType::numbered(tensor.data_type.into()) {
                    Ok(_) => Ok(Self::Tensor(reader.read(tensor)?)),
                    Err(what) => Err(what),
                });
            }
            (Takes::Words(_, words), kind::STRINGS, _) => {
                return Ok(match given.strings.iter().find(|own| !words.contains(&&***own)) {
                    Some(other) => Err(format!("the value {}", quoted(other))),
                    None => Ok(Self::Words(given.strings)),
                });
            }
            (_, kind::INT, _) => Setting::Int(given.i),
            (_, kind::INTS, _) => Setting::Ints(given.ints),
            (_, kind::FLOAT, _) => Setting::Float(given.f.into()),
            (_, kind::STRING, _) => Setting::Text(String::from_utf8_lossy(&given.s).into_owned()),
            _ => return Err(wrong_type(takes)),
        };
        Self::of_setting(setting, takes)
    }

    /// The errors are those of [`new`](Self::new).
    pub fn of_setting(given: Setting, takes: &Takes) -> Outcome<Outcome<Self>> {
        Ok(match (takes, given) {
            (Takes::Only(_, only), Setting::Int(x)) if x != *only => Err(format!("the value {x}")),
            (Takes::Int(_) | Takes::Only(..), Setting::Int(x)) => Ok(Self::Int(x)),
            // 0 is the default of such attributes, and leaves the type to the inputs.
            (Takes::Element(_), Setting::Int(0)) => Ok(Self::Int(0)),
            (Takes::Element(_), Setting::Int(x)) => ElementType::numbered(x).map(Self::Element),
            (Takes::Element(_), Setting::Element(element)) => Ok(Self::Element(element)),
            (Takes::Ints(_), Setting::Ints(all)) => Ok(Self::Ints(all)),
            (Takes::Float(_), Setting::Float(x)) => Ok(Self::Float(x)),
            (Takes::Word(_, words), Setting::Text(text)) if !words.contains(&&*text) => {
                Err(format!("the value {}", quoted(&text)))
            }
            (Takes::Word(..) | Takes::Text(_), Setting::Text(text)) => Ok(Self::Text(text)),
            _ => return Err(wrong_type(takes)),
        })
    }
}

fn wrong_type(takes: &Takes) -> String {
    format!("its attribute `{}` has the wrong type", takes.name())
}
