//! The flags that say what a certificate may take on trust.

use clap::{Args, ValueEnum};
use ulpine::certificate::{Assumption, Policy};

#[derive(Args)]
#[command(next_help_heading = "Policy")]
pub struct Gate {
    /// What the certificate may assume of the backend
    #[arg(long, value_enum, default_value = "any")]
    policy: Named,
    /// Allow one more assumption, such as stated_accuracy
    #[arg(long, value_name = "ASSUMPTION", value_parser = assumption)]
    allow: Vec<Assumption>,
    /// Forbid one, such as gradual_underflow. This overrides --allow
    #[arg(long, value_name = "ASSUMPTION", value_parser = assumption)]
    forbid: Vec<Assumption>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Named {
    /// Whatever the profile says
    Any,
    /// Nothing that usually differs between runtimes, such as an order of summation
    Portable,
    /// Nor anything that is known only from measurements, such as the accuracy of exp
    Strict,
}

impl Gate {
    pub fn policy(&self) -> Policy {
        let named = match self.policy {
            Named::Any => Policy::any(),
            Named::Portable => Policy::portable(),
            Named::Strict => Policy::strict(),
        };
        let widened = self.allow.iter().copied().fold(named, Policy::allow);
        self.forbid.iter().copied().fold(widened, Policy::forbid)
    }
}

fn assumption(name: &str) -> serde_json::Result<Assumption> {
    serde_json::from_value(name.replace('-', "_").into())
}
