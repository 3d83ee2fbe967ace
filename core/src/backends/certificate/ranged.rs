//! The range and the round-off bound of each element of a result.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use ndarray::ArrayD;

use super::analysis::{BoxAnalysis, Computation, hull, widest};
use super::input_box::InputBox;
use super::vacuity::{in_three_digits, is_vacuous};
use crate::backends::profile::Profile;
use crate::backends::range::Span;
use crate::execution::Run;
use crate::explanation::report::table;
use crate::graph::{Kind, NodeId};
use crate::numbers::figure;
use crate::support::error::Result;
use crate::support::key::{Key, Role};
use crate::support::text::printable;

/// What holds of a tensor for every input in a box, on every backend of a profile.
///
/// Each element's exact and computed values lie in its range, and within its round-off bound of
/// each other. Cloning shares the elements.
#[derive(Clone)]
pub struct Ranged {
    dims: Vec<usize>,
    spans: Arc<[Span]>,
}

impl Ranged {
    /// The lower end of each element's range.
    pub fn lows(&self) -> ArrayD<f64> {
        self.each(|span| span.low)
    }

    /// The upper end of each element's range.
    pub fn highs(&self) -> ArrayD<f64> {
        self.each(|span| span.high)
    }

    /// The round-off bound of each element.
    pub fn errors(&self) -> ArrayD<f64> {
        self.each(|span| span.error)
    }

    /// No element is below this.
    pub fn low(&self) -> f64 {
        self.hull().low
    }

    /// No element is above this.
    pub fn high(&self) -> f64 {
        self.hull().high
    }

    /// The largest round-off bound of any element.
    pub fn error(&self) -> f64 {
        self.hull().error
    }

    /// The width of the widest element's range.
    pub fn width(&self) -> f64 {
        widest(&self.spans)
    }

    /// Whether its round-off bound is as wide as its range, as [`Claim::is_vacuous`] has it.
    ///
    /// [`Claim::is_vacuous`]: super::Claim::is_vacuous
    pub fn is_vacuous(&self) -> bool {
        is_vacuous(in_three_digits(self.hull()))
    }

    fn hull(&self) -> Span {
        hull(&self.spans)
    }

    fn each(&self, part: fn(&Span) -> f64) -> ArrayD<f64> {
        ArrayD::from_shape_vec(&*self.dims, self.spans.iter().map(part).collect())
            .expect("a tensor has as many elements as its shape says")
    }
}

impl fmt::Debug for Ranged {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ranged")
            .field("shape", &self.dims)
            .field("range", &(self.low()..=self.high()))
            .field("error", &self.error())
            .finish()
    }
}

/// Results over a box: `V`'s fields, and the same by key. It prints as a table.
pub struct Ranges<V> {
    values: V,
    listing: Listing,
}

/// The part of [`Ranges`] that does not depend on the model's type.
struct Listing {
    profile: String,
    cells: usize,
    results: Vec<(Key, Ranged)>,
    fixed_inputs: Vec<String>,
}

impl<V> Ranges<V> {
    /// The computed results by key, such as `output/prediction`.
    pub fn results(&self) -> impl Iterator<Item = (&str, &Ranged)> {
        self.listing.results.iter().map(|(key, ranged)| (key.as_str(), ranged))
    }

    /// The names of the inputs that have no range. The results are for their one value only.
    pub fn fixed_inputs(&self) -> impl Iterator<Item = &str> {
        self.listing.fixed_inputs.iter().map(String::as_str)
    }

    /// The number of cells that the box was cut into.
    pub fn cells(&self) -> usize {
        self.listing.cells
    }

    pub(crate) fn map<W>(self, arrange: impl FnOnce(V) -> W) -> Ranges<W> {
        Ranges { values: arrange(self.values), listing: self.listing }
    }
}

impl<V> Deref for Ranges<V> {
    type Target = V;

    fn deref(&self) -> &V {
        &self.values
    }
}

impl<V> fmt::Display for Ranges<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.listing.fmt(f)
    }
}

impl<V> fmt::Debug for Ranges<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.listing, f)
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ranges and round-off over the box, under the profile {:?}", self.profile)?;
        if self.cells > 1 {
            write!(f, ", in {} cells", self.cells)?;
        }
        let rows = self.results.iter().map(|(key, ranged)| {
            let Span { low, high, error } = ranged.hull();
            let [high, width, error] = [high, ranged.width(), error].map(figure::up);
            vec![printable(key), figure::down(low), high, width, error]
        });
        write!(f, "\n\n{}", table(&["tensor", "low", "high", "width", "round-off"], rows))?;
        if !self.fixed_inputs.is_empty() {
            write!(f, "\n\nThese inputs are FIXED, with no range: {:?}", self.fixed_inputs)?;
        }
        Ok(())
    }
}

impl Computation<'_> {
    /// Everything that is wanted, by key.
    pub fn ranges(
        &self,
        inputs: &InputBox,
        profile: &Profile,
    ) -> Result<Ranges<BTreeMap<Key, Ranged>>> {
        let analysis = BoxAnalysis::new(self, inputs.resolve(&self.sources.stored)?, profile)?;
        let (integers, floats): (Vec<NodeId>, Vec<NodeId>) = (self.wanted.iter())
            .map(|wanted| wanted.1)
            .partition(|&id| self.graph[id].kind == Kind::Int);
        let mut found: HashMap<NodeId, Arc<[Span]>> =
            floats.iter().map(|&id| (id, Arc::default())).collect();
        let cells = analysis.sweep(inputs.cells, &floats, &mut |id, spans| {
            found.entry(id).and_modify(|own| *own = spans.into());
        })?;
        let run = Run::new(self.graph, self.sources, f64::MANTISSA_DIGITS)?;
        for id in integers {
            found.insert(id, run.integers(id).1.iter().map(|&x| around_integer(x)).collect());
        }
        let ranged = |(key, id): &(Key, NodeId)| {
            (key.clone(), Ranged { dims: self.graph[*id].dims.to_vec(), spans: found[id].clone() })
        };
        let fixed = self.sources.stored.keys().filter(|key| !analysis.ends.contains_key(*key));
        let listing = Listing {
            profile: profile.honestly_named().name,
            cells,
            results: self.results().iter().map(ranged).collect(),
            fixed_inputs: fixed.filter_map(|key| Some(key.name_as(Role::Input)?.into())).collect(),
        };
        Ok(Ranges { values: self.wanted.iter().map(ranged).collect(), listing })
    }
}

fn around_integer(integer: i64) -> Span {
    let nearest = integer as f64;
    let side = (nearest as i128).cmp(&integer.into());
    Span {
        low: if side.is_gt() { nearest.next_down() } else { nearest },
        high: if side.is_lt() { nearest.next_up() } else { nearest },
        error: 0.0,
    }
}
