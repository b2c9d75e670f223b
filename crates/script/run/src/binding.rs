//! A probe, fitted to one site or to one type of record.

use crate::fields::FieldOrigin;
use crate::value_planner::Extraction;
use tracewright_binary::{Convention, ValuePlan};

/// How one probe gets its values at one site, or from one type of record.
#[derive(Clone, Default)]
pub struct Binding {
    /// The probe's index in the script.
    pub probe: usize,
    pub is_return: bool,
    /// A handler at the return looks at what the entry had.
    pub uses_entry: bool,
    /// As `pp()` and `ppfunc()` give them.
    pub point: String,
    pub function: String,
    /// One for each value that the handler reads from the program.
    pub origins: Vec<Origin>,
    /// None if its records have fields, and not snapshots.
    pub code: Option<Code>,
}

/// The place in a program's code that a probe is bound to.
#[derive(Clone, Copy)]
pub struct Code {
    pub convention: Convention,
    pub address: u64,
    /// The arguments are where the convention has them.
    pub is_entry: bool,
}

/// Where one of a handler's values comes from.
#[derive(Clone)]
pub enum Origin {
    /// From the snapshot that was taken at the entry, or at the return.
    Snapshot {
        extraction: Extraction,
        is_at_exit: bool,
    },
    Field(FieldOrigin),
    Text(String),
    Missing(MissingValue),
}

/// Why a site does not have a value that the handler reads.
#[derive(Clone)]
pub struct MissingValue {
    pub cause: String,
    pub advice: Option<String>,
    /// The script is wrong, even if another site has the value.
    pub is_certain: bool,
}

impl Origin {
    pub fn missing(cause: impl Into<String>) -> Self {
        Self::Missing(MissingValue { cause: cause.into(), advice: None, is_certain: true })
    }

    pub fn is_defined(&self) -> bool {
        !matches!(
            self,
            Self::Missing(_)
                | Self::Snapshot { extraction: Extraction::Pretty(ValuePlan::OptimisedOut), .. }
        )
    }
}
