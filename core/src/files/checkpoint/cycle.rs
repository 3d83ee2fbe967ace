//! The metadata of gradient accumulation and dynamic loss scaling.

use std::str::FromStr;

use crate::numbers::data::TensorFile;
use crate::numbers::data::stored::Reader;
use crate::program::training::Cycle;
use crate::support::error::Failure;

const PENDING: &str = "ulpine.accumulated";
const OVERFLOWED: &str = "ulpine.overflowed";
const SCALE: &str = "ulpine.loss_scale";
const STREAK: &str = "ulpine.growth_tracker";

/// Whether there was anything to save.
pub(super) fn save(cycle: Cycle, file: &mut TensorFile) -> bool {
    if cycle.pending > 0 {
        file.note(PENDING, cycle.pending);
        file.note(OVERFLOWED, cycle.overflowed);
    }
    if let Some(scale) = cycle.scale {
        file.note(SCALE, scale);
        file.note(STREAK, cycle.streak);
    }
    cycle != Cycle::default()
}

pub(super) fn load(reader: &Reader) -> Result<Cycle, Failure> {
    let count = |key| read(reader, key, "a whole number", |_: &u64| true);
    let is_scale = |scale: &f64| scale.is_finite() && *scale > 0.0;
    Ok(Cycle {
        pending: count(PENDING)?.unwrap_or(0),
        overflowed: read(reader, OVERFLOWED, "true or false", |_| true)?.unwrap_or(false),
        scale: read(reader, SCALE, "a positive number", is_scale)?,
        streak: count(STREAK)?.unwrap_or(0),
    })
}

fn read<T: FromStr>(
    reader: &Reader,
    key: &str,
    expected: &str,
    fits: fn(&T) -> bool,
) -> Result<Option<T>, Failure> {
    let Some(text) = reader.metadata.get(key) else { return Ok(None) };
    let value = text.parse().ok().filter(fits);
    Ok(Some(value.ok_or_else(|| format!("its {key} is {text:?}, not {expected}"))?))
}
