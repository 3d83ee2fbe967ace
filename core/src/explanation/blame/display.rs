//! Blame as text.

use std::fmt;

use super::{Blame, Branch, Cancellation, LayerShare, Origin, Share};
use crate::graph::Pass;
use crate::support::order::{largest_first, sort};
use crate::support::text::{markdown_table, quoted};

/// The most rows that are printed of each list.
const SHOWN: usize = 8;

impl fmt::Display for Blame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Blame for {}: computed {:e}", self.element(), self.computed)?;
        if let Some(error) = self.error {
            write!(f, ", about {} from exact", signed(error))?;
        }
        if let Some(cause) = &self.cause {
            write!(f, "\nUnbounded, from {cause}.")?;
        }
        let Some(error) = self.error else { return Ok(()) };
        let part = |effect: f64| {
            if error == 0.0 { String::new() } else { format!("{:.0}%", 100.0 * effect / error) }
        };
        write!(f, "\nThe shares are estimates, not bounds.")?;

        let share = |share: &Share| {
            let part =
                if share.origin == Origin::Declared { String::new() } else { part(share.effect) };
            let exposure = share.cancellation.as_ref().map(|by| format!("\n  exposed by {by}"));
            [share.figure(), part, share.source() + &exposure.unwrap_or_default()]
        };
        table(f, "operation", &self.shares, share)?;
        table(f, "layer", &self.layers, |own| [signed(own.effect), part(own.effect), own.name()])?;
        table(f, "branch taken differently", &self.branches, |own| {
            [signed(own.effect), part(own.effect), own.source()]
        })?;
        write!(f, "\n\nUnexplained: {}", signed(self.unexplained))
    }
}

impl Blame {
    fn element(&self) -> String {
        let index = if self.index.is_empty() { String::new() } else { format!("{:?}", self.index) };
        quoted(&self.key) + &index
    }

    /// A heading and a line for each of the `count` largest shares and jumps; nothing if there are
    /// none.
    pub fn summary(&self, count: usize) -> Vec<String> {
        let shares = self.shares.iter().map(|share| (share.effect, share.to_string()));
        let jumps = self.branches.iter().filter(|branch| branch.jumps);
        let mut all: Vec<_> =
            shares.chain(jumps.map(|jump| (jump.effect, jump.to_string()))).collect();
        sort(&mut all, |own| largest_first(own.0));
        let heading = format!("  most to blame for {} (estimates):", self.element());
        let lines = all.iter().take(count).map(|(_, line)| format!("    {line}"));
        (!all.is_empty()).then_some(heading).into_iter().chain(lines).collect()
    }
}

impl Share {
    fn figure(&self) -> String {
        if self.origin == Origin::Declared {
            format!("±{:.2e}", self.effect)
        } else {
            signed(self.effect)
        }
    }

    pub(crate) fn source(&self) -> String {
        let origin = match self.origin {
            Origin::Rounding => "rounding",
            Origin::Overflow => "overflow",
            Origin::EarlierSteps => "earlier steps' error",
            Origin::Declared => "declared error",
        };
        match &self.place {
            Some(place) => format!("{origin} in {} at {place}", self.operation),
            None => format!("{origin} in {}", quoted(&self.operation)),
        }
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.figure(), self.source())?;
        self.cancellation.iter().try_for_each(|by| write!(f, ", exposed by {by}"))
    }
}

impl fmt::Display for Cancellation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.factor {
            f64::INFINITY => f.write_str("cancellation to 0")?,
            factor => write!(f, "cancellation to 1 part in {factor:.1e}")?,
        }
        write!(f, " in {} at {}", self.operation, self.place)
    }
}

impl Branch {
    pub(crate) fn source(&self) -> String {
        let Self { operation, place, count, .. } = self;
        let counted = if self.jumps { "" } else { ", counted in the shares" };
        format!("another branch in {count} of the elements of {operation} at {place}{counted}")
    }
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", signed(self.effect), self.source())
    }
}

impl LayerShare {
    fn name(&self) -> String {
        let name = match &*self.layer {
            "" => "the model and the loss".into(),
            layer => quoted(layer),
        };
        format!("{name}, {}", self.pass.map_or("as stored", Pass::name))
    }
}

fn signed(x: f64) -> String {
    if x == 0.0 { "0".into() } else { format!("{x:+.2e}") }
}

fn table<T>(
    f: &mut fmt::Formatter<'_>,
    title: &str,
    items: &[T],
    row: impl Fn(&T) -> [String; 3],
) -> fmt::Result {
    if items.is_empty() {
        return Ok(());
    }
    let mut rows = Vec::new();
    for item in items.iter().take(SHOWN) {
        rows.push(Vec::from(row(item)));
    }
    if items.len() > SHOWN {
        rows.push(vec![String::new(), String::new(), format!("and {} more", items.len() - SHOWN)]);
    }
    write!(f, "\n\n{}", markdown_table(&["effect", "of error", title], 0..2, rows))
}
