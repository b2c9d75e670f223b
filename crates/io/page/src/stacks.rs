//! The table of stacks, which adds to the tree of functions the line and the instruction of each
//! frame. The rows of the other tables refer to it.

use crate::code::Code;
use crate::paths::{Placed, ROOT, Tree};
use crate::survey::Survey;
use crate::tables::Table;
use rustc_hash::FxHashMap;
use std::hash::Hash;
use tracewright_recording::{FrameId, Location, Recording, StackId, StringId};

/// The row of the stack with no frames, and that of the site of which nothing is known.
pub const NOWHERE: u32 = 0;

/// Where in a function a frame is. Each part is 0 if it is not known.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Site {
    file: u32,
    line: u32,
    instruction: u32,
}

/// A function that is called from the stack `parent`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Stack {
    parent: u32,
    node: u32,
    site: u32,
}

/// Distinct values, numbered in the order in which they came. The default value is number 0.
struct Numbered<T> {
    all: Vec<T>,
    numbers: FxHashMap<T, u32>,
}

impl<T: Copy + Default + Eq + Hash> Default for Numbered<T> {
    fn default() -> Self {
        Self { all: vec![T::default()], numbers: [(T::default(), 0)].into_iter().collect() }
    }
}

impl<T: Copy + Eq + Hash> Numbered<T> {
    fn number(&mut self, value: T) -> u32 {
        *self.numbers.entry(value).or_insert_with(|| {
            self.all.push(value);
            self.all.len() as u32 - 1
        })
    }
}

#[derive(Default)]
pub struct Stacks {
    stacks: Numbered<Stack>,
    sites: Numbered<Site>,
    files: Numbered<Option<StringId>>,
    /// The largest share of any profile whose stacks lack their callers' lines, from 0 to 1.
    pub lineless_share: f64,
}

impl Stacks {
    /// The row for a node of the tree of functions, with no lines.
    pub fn of_node(&mut self, node: u32) -> u32 {
        self.stacks.number(Stack { parent: NOWHERE, node, site: NOWHERE })
    }

    /// The number of a source file.
    pub fn file(&mut self, path: StringId) -> u32 {
        self.files.number(Some(path))
    }

    /// Gives the row of each stack that the survey saw. The heaviest get every frame's line, until
    /// there are `most` rows. The next get their innermost frame's, until there are twice as many.
    pub fn add(
        &mut self,
        survey: &Survey,
        tree: &Tree,
        placed: &FxHashMap<StackId, Placed>,
        code: Option<&Code>,
        most: usize,
    ) -> FxHashMap<StackId, u32> {
        let recording = survey.recording;
        let mut adder = Adder { stacks: self, recording, tree, code, whole: FxHashMap::default() };
        let mut rows = FxHashMap::default();
        for stack in heaviest_first(survey) {
            let Placed { node, is_shortened } = placed[&stack];
            let count = adder.stacks.stacks.all.len();
            rows.entry(stack).or_insert_with(|| match count {
                _ if count < most && !is_shortened => adder.with_callers(stack, node),
                _ if count < 2 * most => adder.innermost_only(stack, node),
                _ => adder.stacks.of_node(node),
            });
        }
        let whole = adder.whole;
        let lacks_lines =
            |stack: StackId| stack.has_frames() && whole.get(&stack) != rows.get(&stack);
        self.lineless_share = survey.largest_share(lacks_lines);
        rows
    }

    /// The table of stacks, and that of sites.
    pub fn tables(&self) -> [(&'static str, Table); 2] {
        let rows = || self.stacks.all.iter();
        let mut stacks = Table::new(rows().len());
        stacks.add_differences("parent", rows().map(|it| it.parent.into()));
        stacks.add_differences("node", rows().map(|it| it.node.into()));
        stacks.add("site", rows().map(|it| it.site.into()));
        let rows = || self.sites.all.iter();
        let mut sites = Table::new(rows().len());
        sites.add("file", rows().map(|it| it.file.into()));
        sites.add("line", rows().map(|it| it.line.into()));
        sites.add("instruction", rows().map(|it| it.instruction.into()));
        [("stacks", stacks), ("sites", sites)]
    }

    /// The path of each file, by its number.
    pub fn paths<'a>(&self, recording: &'a Recording) -> Vec<&'a str> {
        self.files.all.iter().map(|file| file.map_or("", |it| recording.names.string(it))).collect()
    }
}

/// The stacks of all the survey's profiles, by their share of their own profile.
fn heaviest_first(survey: &Survey) -> impl Iterator<Item = StackId> {
    let mut shares = Vec::new();
    for profile in &survey.stacks {
        let whole = profile.sum().value.max(1) as f64;
        shares.extend(profile.stacks().map(|(stack, it)| (it.value as f64 / whole, stack)));
    }
    shares.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
    shares.into_iter().map(|(_, stack)| stack)
}

/// Adds one recording's stacks to the table.
struct Adder<'a> {
    stacks: &'a mut Stacks,
    recording: &'a Recording,
    tree: &'a Tree,
    code: Option<&'a Code>,
    /// The rows of the stacks that have been added with all their callers.
    whole: FxHashMap<StackId, u32>,
}

impl Adder<'_> {
    fn site(&mut self, frame: FrameId, at: &Location) -> u32 {
        let (file, line) =
            at.file.zip(at.line).map_or((0, 0), |(file, line)| (self.stacks.file(file), line));
        let instruction = self.code.and_then(|code| code.instruction_of(frame)).unwrap_or(0);
        self.stacks.sites.number(Site { file, line, instruction })
    }

    fn innermost_only(&mut self, stack: StackId, node: u32) -> u32 {
        let innermost = self.recording.locations(stack).next();
        let site = innermost.map_or(NOWHERE, |(frame, at)| self.site(frame, at));
        self.stacks.stacks.number(Stack { parent: NOWHERE, node, site })
    }

    /// The stack's path in the tree has a node for each of its locations, so both are climbed together.
    fn with_callers(&mut self, stack: StackId, innermost_node: u32) -> u32 {
        let Recording { definitions, names, .. } = self.recording;
        let mut unadded = Vec::new();
        let mut node = innermost_node;
        let mut outer = stack;
        while let (None, Some((frame, caller))) =
            (self.whole.get(&outer), definitions.stacks.split(outer))
        {
            for at in names.locations(frame) {
                unadded.push((outer, self.site(frame, at), node));
                node = self.tree.nodes[node as usize].0;
            }
            outer = caller;
        }
        let mut row = match self.whole.get(&outer) {
            Some(&row) => row,
            None if node == ROOT => NOWHERE,
            None => self.stacks.of_node(node),
        };
        for (stack, site, node) in unadded.into_iter().rev() {
            row = self.stacks.stacks.number(Stack { parent: row, node, site });
            self.whole.insert(stack, row);
        }
        self.whole.insert(stack, row);
        row
    }
}
