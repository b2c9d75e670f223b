//! The limits that keep a page small enough to open.

/// How many of each thing a page holds before they are summarised.
#[derive(Clone, Copy)]
pub struct Budget {
    /// Rows in the table of samples.
    pub samples: usize,
    /// Rows in each other table of charges or records.
    pub records: usize,
    /// Events that are listed with their fields.
    pub listed: usize,
    /// Spans and calls of each notable sort that are listed beyond those.
    pub notable: usize,
    /// Rows in the table of stacks that have their callers' lines.
    pub stacks: usize,
    /// Nodes in the tree of functions.
    pub paths: usize,
    /// Threads that have a row of the timeline to themselves.
    pub lanes: usize,
    /// Characters in a function's name.
    pub name: usize,
    /// Characters in an event's fields.
    pub text: usize,
}

impl Budget {
    pub const FULL: Self = Self {
        samples: 1_200_000,
        records: 250_000,
        listed: 100_000,
        notable: 5000,
        stacks: 400_000,
        paths: 300_000,
        lanes: 1000,
        name: 20_000,
        text: 2000,
    };

    /// A smaller budget, for a recording that compresses badly.
    pub fn divided(self, by: usize) -> Self {
        Self {
            samples: self.samples.div_ceil(by),
            records: self.records.div_ceil(by),
            listed: self.listed.div_ceil(by),
            notable: self.notable.div_ceil(by),
            stacks: self.stacks.div_ceil(by),
            paths: self.paths.div_ceil(by),
            lanes: self.lanes.div_ceil(by),
            name: self.name.div_ceil(by),
            text: self.text.div_ceil(by).max(100),
        }
    }
}
