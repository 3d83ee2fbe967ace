//! The attributes that an operator takes, and those that a node gives.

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
    Text(&'static str),
    Element(&'static str),
    Tensor(&'static str),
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
        | Text(name)
        | Element(name)
        | Tensor(name)) = self;
        name
    }
}

pub(super) enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    Float(f32),
    Floats(Vec<f32>),
    Text(String),
    Element(ElementType),
    Tensor(Stored),
}

impl Attribute {
    /// The outer error says what is broken, and the inner one names what is not supported.
    pub fn new(
        given: proto::Attribute,
        takes: &Takes,
        reader: &mut Reader,
    ) -> Outcome<Outcome<Self>> {
        let text = || String::from_utf8_lossy(&given.s).into_owned();
        Ok(match (takes, given.kind, given.t) {
            (Takes::Int(_), kind::INT, _) => Ok(Self::Int(given.i)),
            (Takes::Only(_, only), kind::INT, _) if given.i == *only => Ok(Self::Int(given.i)),
            (Takes::Only(..), kind::INT, _) => Err(format!("the value {}", given.i)),
            // 0 is the default of such attributes, and leaves the type to the inputs.
            (Takes::Element(_), kind::INT, _) if given.i == 0 => Ok(Self::Int(0)),
            (Takes::Element(_), kind::INT, _) => ElementType::numbered(given.i).map(Self::Element),
            (Takes::Ints(_), kind::INTS, _) => Ok(Self::Ints(given.ints)),
            (Takes::Float(_), kind::FLOAT, _) => Ok(Self::Float(given.f)),
            (Takes::Floats(_), kind::FLOATS, _) => Ok(Self::Floats(given.floats)),
            (Takes::Word(_, words), kind::STRING, _) if !words.contains(&&*text()) => {
                Err(format!("the value {}", quoted(&text())))
            }
            (Takes::Word(..) | Takes::Text(_), kind::STRING, _) => Ok(Self::Text(text())),
            (Takes::Tensor(_), kind::TENSOR, Some(tensor)) => {
                match ElementType::numbered(tensor.data_type.into()) {
                    Ok(_) => Ok(Self::Tensor(reader.read(tensor)?)),
                    Err(what) => Err(what),
                }
            }
            _ => return Err(format!("its attribute `{}` has the wrong type", takes.name())),
        })
    }
}
