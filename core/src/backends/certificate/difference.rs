//! Says where a certificate differs from what was recomputed.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use crate::support::error::{Error, Result};
use crate::support::mirror::join;
use crate::support::text::excerpt;

/// One change early in a graph changes every row after it.
const MOST_LISTED: usize = 12;
/// Causes before their effects. Other fields follow.
const FIRST: [&str; 7] =
    ["graph_sha256", "weights_sha256", "sources", "profile", "audit", "cells", "results"];

#[derive(Default)]
pub(super) struct Differences {
    listed: Vec<String>,
    unlisted: usize,
}

impl Differences {
    pub fn note(&mut self, difference: impl FnOnce() -> String) {
        if self.listed.len() < MOST_LISTED {
            self.listed.push(excerpt(difference(), 1200));
        } else {
            self.unlisted += 1;
        }
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty()
    }

    /// Notes each field, under `path`, that is not the same in both.
    pub fn compare<T: Serialize>(&mut self, path: &str, stated: &T, found: &T) {
        let [stated, found] = [stated, found]
            .map(|side| serde_json::to_value(side).expect("a certificate's keys are strings"));
        self.walk(path, &stated, &found);
    }

    fn walk(&mut self, path: &str, stated: &Value, found: &Value) {
        match (stated, found) {
            _ if stated == found => {}
            (Value::Object(own), Value::Object(other)) => {
                let rank = |key: &str| FIRST.iter().take_while(|&&first| first != key).count();
                let keys = own.keys().chain(other.keys());
                let keys = keys.map(|key| (rank(key), key == "claims", key));
                for (.., key) in keys.collect::<BTreeSet<_>>() {
                    self.walk(&join(path, key), &stated[key], &found[key]);
                }
            }
            (Value::Array(own), Value::Array(other)) => {
                if own.len() != other.len() {
                    self.note(|| {
                        let (own, other) = (own.len(), other.len());
                        format!("{path} has {own} items in the certificate, but {other} were found")
                    });
                }
                for (index, (stated, found)) in own.iter().zip(other).enumerate() {
                    let name = found["key"].as_str().or(found["label"].as_str());
                    let name = name.map_or_else(String::new, |name| format!(": {name}"));
                    self.walk(&format!("{path}[{index}{name}]"), stated, found);
                }
            }
            _ => self.note(|| {
                let [stated, found] = [stated, found].map(|side| match side {
                    Value::Null => "nothing".into(),
                    _ => excerpt(side, 400),
                });
                format!("{path} is {stated} in the certificate, but {found} was found")
            }),
        }
    }

    /// Fails if anything was noted.
    pub fn verdict(mut self) -> Result<()> {
        if self.unlisted > 0 {
            self.listed.push(format!("and {} more", self.unlisted));
        }
        if self.listed.is_empty() { Ok(()) } else { Err(Error::Check { differences: self.listed }) }
    }
}
