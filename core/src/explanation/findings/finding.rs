//! Findings as users see them.

use std::fmt;
use std::ops::Deref;

use crate::graph::{Node, Place};
use crate::support::order::sort;
use crate::support::text::{first_few, quoted};

/// What a [`Finding`] is about.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
#[non_exhaustive]
pub enum FindingKind {
    /// A value was too large for its format.
    Overflow,
    /// A NaN was stored or made, as by √−1 or ∞ − ∞.
    NaN,
    /// A division by 0, or the logarithm of 0.
    DivisionByZero,
    /// A derivative was taken where it is infinite, as that of √x at 0.
    SingularDerivative,
    /// A value was too small for its format, and a result suffered.
    Underflow,
    /// A sum or difference was far smaller than its terms, and a result suffered.
    Cancellation,
    /// A ReLU, maximum or comparison took another branch than exact arithmetic does.
    Branch,
    /// A parameter did not move, although the optimizer's step was not 0.
    LostUpdate,
    /// A weight decay had no effect.
    LostDecay,
    /// A gradient is no larger than its rounding error.
    NoiseGradient,
    /// Elements of a gradient have another sign than the exact ones.
    WrongSign,
    /// A derivative was taken exactly at a kink or a tie.
    Kink,
}

impl fmt::Display for FindingKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Overflow => "overflow",
            Self::NaN => "NaN",
            Self::DivisionByZero => "division by zero",
            Self::SingularDerivative => "singular derivative",
            Self::Underflow => "underflow",
            Self::Cancellation => "cancellation",
            Self::Branch => "other branch",
            Self::LostUpdate => "lost update",
            Self::LostDecay => "lost weight decay",
            Self::NoiseGradient => "noise gradient",
            Self::WrongSign => "wrong sign",
            Self::Kink => "kink",
        })
    }
}

/// One thing that rounding did to a step, at one place.
#[derive(Clone, PartialEq, Eq, Debug)]
#[non_exhaustive]
pub struct Finding {
    /// What happened.
    pub kind: FindingKind,
    /// The primitive, or the key of the tensor that it is about.
    pub operation: String,
    /// Where that is; `None` for a stored tensor.
    pub place: Option<Place>,
    /// How many elements it happened to. Kinks, lost updates and lost decay are counted over all
    /// steps of a run, and the others in the last step.
    pub count: usize,
    /// The position of one of those elements in the operation's result.
    pub element: Option<Vec<usize>>,
    /// The keys of the results that it was seen to harm.
    pub affects: Vec<String>,
    /// Whether it spoils a result. The others are normal in a healthy model.
    pub is_alarming: bool,
    /// Whether it is known to have happened. Otherwise it rests on an estimate of exact values.
    pub is_certain: bool,
    /// What happened, in a sentence or two. Names in it are [`printable`](crate::printable).
    pub summary: String,
}

impl Finding {
    /// An estimate that is not alarming, about element `index` of `node` and `count` − 1 others.
    pub(super) fn at(kind: FindingKind, node: &Node, count: usize, index: usize) -> Self {
        let ((operation, place), element) = (node.name_and_place(), Some(node.position(index)));
        Self {
            operation: operation.into(),
            place: place.cloned(),
            element,
            ..Self::new(kind, count)
        }
    }

    pub(super) fn new(kind: FindingKind, count: usize) -> Self {
        Self {
            kind,
            operation: String::new(),
            place: None,
            count,
            element: None,
            affects: Vec::new(),
            is_alarming: false,
            is_certain: false,
            summary: String::new(),
        }
    }

    /// The operation as a sentence names it.
    pub(super) fn subject(&self) -> String {
        match self.place {
            Some(_) => self.operation.clone(),
            None => quoted(&self.operation),
        }
    }

    /// "1 element", or with an example, "3 elements, such as [0, 2]".
    pub(super) fn elements(&self) -> String {
        match (self.count, self.element.as_deref()) {
            (1, None | Some([])) => "1 element".into(),
            (1, Some(at)) => format!("element {at:?}"),
            (count, None | Some([])) => format!("{count} elements"),
            (count, Some(at)) => format!("{count} elements, such as {at:?}"),
        }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let estimate = if self.is_certain { "" } else { " (estimate)" };
        write!(f, "{}{estimate}", self.kind)?;
        if let Some(place) = &self.place {
            write!(f, " at {place}")?;
        }
        write!(f, ": {}", self.summary)?;
        first_few(self.affects.iter()).map_or(Ok(()), |keys| write!(f, " Affects {keys}."))
    }
}

/// All findings of a report, the alarming ones first. It prints as a list.
#[derive(Clone, PartialEq, Eq)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub(super) fn new(mut all: Vec<Finding>) -> Self {
        sort(&mut all, |finding| i64::from(!finding.is_alarming) << 32 | finding.kind as i64);
        Self(all)
    }

    /// Those that spoil a result.
    pub fn alarming(&self) -> &[Finding] {
        &self.0[..self.0.partition_point(|finding| finding.is_alarming)]
    }

    /// Those of one kind.
    pub fn of_kind(&self, kind: FindingKind) -> impl Iterator<Item = &Finding> {
        self.0.iter().filter(move |finding| finding.kind == kind)
    }
}

impl Deref for Findings {
    type Target = [Finding];

    fn deref(&self) -> &[Finding] {
        &self.0
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN_OF_A_KIND: usize = 3;
        let (alarming, others) = self.split_at(self.alarming().len());
        write!(f, "Findings: {} alarming, {} informative", alarming.len(), others.len())?;
        alarming.iter().try_for_each(|finding| write!(f, "\n! {finding}"))?;
        for alike in others.chunk_by(|a, b| a.kind == b.kind) {
            alike
                .iter()
                .take(SHOWN_OF_A_KIND)
                .try_for_each(|finding| write!(f, "\n- {finding}"))?;
            if alike.len() > SHOWN_OF_A_KIND {
                write!(f, "\n- {}: {} more", alike[0].kind, alike.len() - SHOWN_OF_A_KIND)?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
