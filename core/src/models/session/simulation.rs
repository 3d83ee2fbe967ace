//! Runs a program as a backend might.

use ndarray::ArrayD;

use super::program::Program;
use crate::backends::profile::Profile;
use crate::backends::simulate::simulate;
use crate::numbers::data::{Approx, Data};
use crate::support::error::Result;
use crate::support::key::Key;

impl Program {
    pub(super) fn simulate(
        &self,
        profile: &Profile,
        seed: u64,
        wants: fn(&Key) -> bool,
    ) -> Result<Vec<(Key, ArrayD<f64>)>> {
        let (keys, nodes) = self.select(wants);
        let results = simulate(&self.run()?, profile, seed, &nodes)?;
        let arrays = nodes.into_iter().zip(results).map(|(id, values)| {
            Approx::exact(self.graph[id].dims.to_vec(), Data::F64(values)).values()
        });
        Ok(keys.into_iter().zip(arrays).collect())
    }
}
