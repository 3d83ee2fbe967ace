//! The recording in progress on this thread.
//!
//! Operators cannot return a `Result`. So the first mistake is kept here, every later operation
//! gives a dead handle, and [`record`] returns the mistake.

use std::cell::RefCell;
use std::collections::HashMap;
use std::panic::Location;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{BuiltIn, Graph, NodeId, Pass, Place, Property};
use crate::shape::Extent;
use crate::support::error::{Error, Result};
use crate::support::limits::check_memory;

thread_local! {
    static CURRENT: RefCell<Option<Trace>> = const { RefCell::new(None) };
}

/// Recognises the parts of a model while it is borrowed.
#[derive(Default)]
pub(crate) struct Addresses {
    /// The node of each parameter, by the address of its storage.
    pub params: HashMap<usize, NodeId>,
    /// The path of each layer. A struct shares its address with a field, but not its type.
    pub layers: HashMap<(usize, &'static str), Arc<str>>,
    /// The lengths of the run-time axes that its parameters have, and that only its inputs have.
    pub of_model: Vec<(Extent, usize)>,
    pub of_inputs: Vec<(Extent, usize)>,
}

impl Addresses {
    /// Whether an input is a cache that holds nothing yet.
    pub fn has_empty_input(&self) -> bool {
        self.of_inputs.iter().any(|own| own.1 == 0)
    }
}

pub(crate) struct Trace {
    pub id: u64,
    pub graph: Graph,
    pub addresses: Arc<Addresses>,
    error: Option<Error>,
    /// The user's call that started the recording.
    entry: &'static Location<'static>,
    setting: Setting,
}

/// What the open scopes say about the operations being recorded.
#[derive(Clone)]
struct Setting {
    place: Place,
    /// Whether the place's line is theirs. Otherwise each has its caller's.
    has_line: bool,
}

impl Trace {
    pub fn place(&self, caller: &'static Location<'static>) -> Place {
        let Setting { place, has_line } = self.setting.clone();
        if has_line { place } else { Place { location: caller, ..place } }
    }

    pub fn layer(&self) -> &str {
        &self.setting.place.layer
    }
}

/// Appends to `graph` what `body` does with handles. Recordings may nest.
#[track_caller]
pub(crate) fn record<T>(
    graph: &mut Graph,
    addresses: &Arc<Addresses>,
    body: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let _outer = begin(std::mem::take(graph), addresses.clone());
    let outcome = body();
    let trace = CURRENT.take().expect("only `record` ends a recording");
    *graph = trace.graph;
    trace.error.map_or(outcome, Err)
}

/// Puts the outer recording back, after a panic too.
struct Outer(Option<Trace>);

impl Drop for Outer {
    fn drop(&mut self) {
        CURRENT.set(self.0.take());
    }
}

#[track_caller]
fn begin(graph: Graph, addresses: Arc<Addresses>) -> Outer {
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    let place = Place {
        layer: "".into(),
        within: None,
        properties: &[],
        call: 0,
        location: Location::caller(),
        pass: Pass::Forward,
        is_loss: false,
        imported: None,
    };
    Outer(CURRENT.replace(Some(Trace {
        id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        graph,
        error: None,
        addresses,
        entry: Location::caller(),
        setting: Setting { place, has_line: false },
    })))
}

/// Runs `body` on the recording, unless there is none or it has failed.
pub(crate) fn with<T>(body: impl FnOnce(&mut Trace) -> T) -> Option<T> {
    CURRENT.with_borrow_mut(|trace| trace.as_mut().filter(|t| t.error.is_none()).map(body))
}

/// Like [`with`], and a message from `body` fails the recording at the caller's line.
#[track_caller]
pub(crate) fn try_with<T>(body: impl FnOnce(&mut Trace) -> Result<T, String>) -> Option<T> {
    let caller = Location::caller();
    with(|trace| match body(trace) {
        Ok(value) => Some(value),
        Err(message) => {
            let place = trace.place(caller).to_string();
            trace.error = Some(Error::Trace { message, place });
            None
        }
    })
    .flatten()
}

/// Whether the recording goes on and may make a literal of `bytes`. It fails if that is too many.
pub(crate) fn has_room_for(bytes: u64) -> bool {
    let fits = with(|trace| {
        trace.error = check_memory(bytes).err();
        trace.error.is_none()
    });
    fits == Some(true)
}

/// Labels the operations recorded while it lives.
#[doc(hidden)]
#[must_use]
pub struct Scope(Option<Setting>);

impl Scope {
    fn open(change: impl FnOnce(&Trace, &mut Setting)) -> Self {
        Self(with(|trace| {
            let mut setting = trace.setting.clone();
            change(trace, &mut setting);
            std::mem::replace(&mut trace.setting, setting)
        }))
    }

    /// Operations belong to `layer`, if it is a part of the model being traced.
    pub fn layer<L: ?Sized>(layer: &L) -> Self {
        Self::layer_at(identity(layer))
    }

    fn layer_at(identity: (usize, &'static str)) -> Self {
        Self::open(|trace, setting| {
            if let Some(path) = trace.addresses.layers.get(&identity) {
                setting.place.layer = path.clone();
            }
        })
    }

    /// Operations are the expansion of the built-in `name`, and have its caller's line. Inside
    /// another built-in, they stay a part of that one.
    #[track_caller]
    pub(crate) fn built_in(name: &'static str, properties: &'static [Property]) -> Self {
        let (built_in, caller) = (BuiltIn { name, properties }, Location::caller());
        Self::open(|trace, Setting { place, has_line }| {
            // A function passed by name, as a loss often is, is called from the standard library.
            let by_name = Path::new(caller.file()).ends_with("core/src/ops/function.rs");
            if place.within.is_none() {
                place.enter(Some(built_in), trace.graph.nodes.len());
            }
            if !std::mem::replace(has_line, true) {
                place.location = if by_name { trace.entry } else { caller };
            }
        })
    }

    /// Operations belong to the node of an imported model that has this `name` and `operator`.
    #[cfg(feature = "onnx")]
    #[track_caller]
    pub(crate) fn imported(
        name: Arc<str>,
        operator: Option<BuiltIn>,
        provenance: Arc<super::Provenance>,
    ) -> Self {
        let location = Location::caller();
        Self::open(|trace, Setting { place, has_line }| {
            place.enter(operator, trace.graph.nodes.len());
            (place.layer, place.imported, place.pass) = (name, Some(provenance), Pass::Forward);
            (place.location, *has_line) = (location, true);
        })
    }

    /// Operations belong to the current imported node, but are no part of its operator.
    #[cfg(feature = "onnx")]
    #[track_caller]
    pub(crate) fn outside_operator() -> Self {
        let location = Location::caller();
        Self::open(|trace, Setting { place, has_line }| {
            place.enter(None, trace.graph.nodes.len());
            (place.location, *has_line) = (location, true);
        })
    }

    /// Operations are part of the loss.
    pub(crate) fn loss() -> Self {
        Self::open(|_, setting| setting.place.is_loss = true)
    }

    /// Operations are the derivative of the one at `place`.
    pub(crate) fn backward(place: Place) -> Self {
        let place = Place { pass: Pass::Backward, ..place };
        Self::open(|_, setting| *setting = Setting { place, has_line: true })
    }

    /// Operations update the parameter `name`.
    pub(crate) fn update(name: &str) -> Self {
        Self::open(|_, Setting { place, .. }| {
            (place.layer, place.pass) = (name.into(), Pass::Update)
        })
    }
}

impl Drop for Scope {
    fn drop(&mut self) {
        if let Some(outer) = self.0.take() {
            with(|trace| trace.setting = outer);
        }
    }
}

/// The key of `layer` in [`Addresses::layers`].
pub(crate) fn identity<L: ?Sized>(layer: &L) -> (usize, &'static str) {
    (std::ptr::from_ref(layer).addr(), std::any::type_name::<L>())
}
