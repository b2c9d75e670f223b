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
    /// Nodes in the tree of functions.
    pub paths: usize,
    /// Threads that have a row of the timeline to themselves.
    pub lanes: usize,
    /// Characters in a function's name, and in an event's fields.
    pub text: usize,
}

impl Budget {
    pub const FULL: Self = Self {
        samples: 1_200_000,
        records: 250_000,
        listed: 100_000,
        paths: 300_000,
        lanes: 1000,
        text: 2000,
    };

    /// A smaller budget, for a recording that compresses badly.
    pub fn divided(self, by: usize) -> Self {
        let Self { samples, records, listed, paths, lanes, text } = self;
        let [samples, records, listed, paths, lanes, text] =
            [samples, records, listed, paths, lanes, text].map(|it| it.div_ceil(by));
        Self { samples, records, listed, paths, lanes, text: text.max(100) }
    }
}
