//! The index of a sharded checkpoint, as transformers writes it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufReader;
use std::path::Path;

use super::encoding::open;
use crate::support::error::Failure;
use crate::support::text::excerpt;

#[derive(serde::Deserialize)]
struct Index {
    weight_map: BTreeMap<String, String>,
}

/// The name of each shard, with the keys that it should have.
pub(super) fn index(path: &Path) -> Result<BTreeMap<String, BTreeSet<String>>, Failure> {
    let index: Index = serde_json::from_reader(BufReader::new(open(path)?.0)).map_err(|error| {
        format!("it is not the index of a sharded checkpoint: {}", excerpt(error, 400))
    })?;
    let mut shards: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for (key, shard) in index.weight_map {
        if Path::new(&shard).file_name() != Some(shard.as_ref()) {
            return Err(format!("its shard {shard:?} is not the name of a file beside it").into());
        }
        shards.entry(shard).or_default().insert(key);
    }
    Ok(shards)
}
