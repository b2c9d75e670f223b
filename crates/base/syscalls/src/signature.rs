//! What a system call takes and gives.

use tracewright_abi::Arch;

/// What a parameter holds. The word in brackets is its spelling in the table of signatures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A signed number of 32 bits (`int`).
    Int,
    /// An unsigned one (`uint`).
    Unsigned,
    /// A signed word (`long`).
    Long,
    /// An unsigned word (`size`).
    Size,
    /// A number of 64 bits, which may take two registers (`offset`).
    Offset,
    /// A word that is shown in hexadecimal (`hex`).
    Hex,
    /// A file's mode (`octal`).
    Octal,
    /// An address whose contents are not read (`ptr`).
    Pointer,
    /// A value from the set of constants with this name.
    Constant(&'static str),
    /// The address of such a value, in 64 bits (`*` and the set's name).
    ConstantAt(&'static str),
    /// The descriptor that the call is about (`fd`).
    Descriptor,
    /// The descriptor that bytes are copied to (`to`).
    Destination,
    /// The descriptor of the folder that the path after it starts from (`at`).
    Folder,
    /// The name of a file (`path`).
    Path,
    /// Any other string (`text`).
    Text,
    /// A null-terminated array of strings (`argv`).
    Strings,
    /// The program's data, whose length is the next parameter (`in`).
    Input,
    /// Room for data, whose length is the result (`out`).
    Output,
    /// The same for a path (`link`).
    OutputPath,
    /// A socket's address, whose length is the next parameter (`address`).
    Address,
    /// Room for one, whose length the next parameter points to (`peer`).
    OutputAddress,
    /// Room for two descriptors (`fds`).
    OutputDescriptors,
    /// Room for a child's status (`status`).
    OutputStatus,
    /// Room for a `struct stat` (`stat`).
    OutputStat,
    /// Room for a `struct statx` (`statx`).
    OutputStatx,
    /// A `struct timespec` whose members have this many bytes (`time` and `time64`).
    Time(u8),
    /// A set of signals (`signals`).
    Signals,
    /// An array of `struct pollfd`, whose length is the next parameter (`polls`).
    Polls,
}

/// What a result that is no error stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// A plain number.
    Number,
    /// An address (`address`).
    Address,
    /// A file's mode (`octal`).
    Octal,
    /// A new descriptor (`fd`).
    Descriptor,
    /// How many bytes were read (`read`).
    Read,
    /// How many bytes were written (`written`).
    Written,
    /// How many bytes went from one descriptor to another (`copied`).
    Copied,
}

/// One of a call's parameters.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// What the kernel's source calls it.
    pub name: &'static str,
    /// What it holds.
    pub kind: Kind,
    /// Which of the six registers for arguments has it.
    pub register: usize,
}

/// One system call of one architecture.
#[derive(Debug)]
pub struct Signature {
    /// The architecture whose calling convention it has.
    pub arch: Arch,
    /// Its name, which is empty for an unknown call.
    pub name: &'static str,
    /// Its number.
    pub number: u32,
    /// Its parameters, in order.
    pub parameters: Vec<Parameter>,
    /// What its result stands for.
    pub outcome: Outcome,
    /// The names of its classes, with spaces between them.
    classes: &'static str,
}

const UNDECLARED: &str = "arg1:hex arg2:hex arg3:hex arg4:hex arg5:hex arg6:hex";

fn kind(word: &'static str, arch: Arch) -> Kind {
    match word {
        "int" => Kind::Int,
        "uint" => Kind::Unsigned,
        "long" => Kind::Long,
        "size" => Kind::Size,
        "offset" => Kind::Offset,
        "hex" => Kind::Hex,
        "octal" => Kind::Octal,
        "stat" if arch.word_size() == 8 => Kind::OutputStat,
        "ptr" | "stat" => Kind::Pointer,
        "fd" => Kind::Descriptor,
        "to" => Kind::Destination,
        "at" => Kind::Folder,
        "path" => Kind::Path,
        "text" => Kind::Text,
        "argv" => Kind::Strings,
        "in" => Kind::Input,
        "out" => Kind::Output,
        "link" => Kind::OutputPath,
        "address" => Kind::Address,
        "peer" => Kind::OutputAddress,
        "fds" => Kind::OutputDescriptors,
        "status" => Kind::OutputStatus,
        "statx" => Kind::OutputStatx,
        "time" => Kind::Time(arch.word_size()),
        "time64" => Kind::Time(8),
        "signals" => Kind::Signals,
        "polls" => Kind::Polls,
        _ => word.strip_prefix('*').map_or(Kind::Constant(word), Kind::ConstantAt),
    }
}

impl Signature {
    /// `declared` has the classes, and the rest of the call's line in the table.
    pub(crate) fn new(
        arch: Arch,
        name: &'static str,
        number: u32,
        declared: Option<(&'static str, &'static str)>,
    ) -> Self {
        let (classes, line) = declared.unwrap_or(("", UNDECLARED));
        let (list, outcome) = line.split_once("= ").unwrap_or((line, ""));
        let mut parameters = Vec::new();
        let mut register = 0_usize;
        for (name, word) in list.split(' ').filter_map(|it| it.split_once(':')) {
            let kind = kind(word, arch);
            let takes_two = kind == Kind::Offset && arch.word_size() == 4;
            if takes_two && arch == Arch::Arm {
                register = register.next_multiple_of(2);
            }
            parameters.push(Parameter { name, kind, register });
            register += 1 + usize::from(takes_two);
        }
        let outcome = match outcome {
            "address" => Outcome::Address,
            "octal" => Outcome::Octal,
            "fd" => Outcome::Descriptor,
            "read" => Outcome::Read,
            "written" => Outcome::Written,
            "copied" => Outcome::Copied,
            _ => Outcome::Number,
        };
        Self { arch, name, number, parameters, outcome, classes }
    }

    /// Its classes, as strace names them after a `%`.
    pub fn classes(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.classes.split_whitespace()
    }

    /// Whether it starts a thread or a process, which then returns from it too.
    pub fn forks(&self) -> bool {
        matches!(self.name, "fork" | "vfork" | "clone" | "clone3")
    }

    /// Whether it replaces the program.
    pub fn execs(&self) -> bool {
        matches!(self.name, "execve" | "execveat")
    }

    /// Whether it ends the thread.
    pub fn exits(&self) -> bool {
        matches!(self.name, "exit" | "exit_group")
    }

    /// Whether it ends a signal's handler.
    pub fn ends_handler(&self) -> bool {
        matches!(self.name, "rt_sigreturn" | "sigreturn")
    }

    /// Extends a word of its architecture by its sign.
    pub fn signed(&self, word: u64) -> i64 {
        if self.arch.word_size() == 4 { (word as i32).into() } else { word.cast_signed() }
    }

    /// The parameters that mean something in a call with these registers.
    pub fn used_parameters(&self, registers: &[u64; 6]) -> &[Parameter] {
        const CREATES_FILE: u64 = 0x40 | 0x40_0000;
        const FIXED_ADDRESS: u64 = 2;
        let count = match (self.name, registers) {
            ("open", [_, flags, ..]) if flags & CREATES_FILE == 0 => 2,
            ("openat", [_, _, flags, ..]) if flags & CREATES_FILE == 0 => 3,
            ("mremap", [.., flags, _, _]) if flags & FIXED_ADDRESS == 0 => 4,
            // These commands only ask.
            ("fcntl" | "fcntl64", [_, 1 | 3 | 9 | 11 | 1025 | 1032 | 1034, ..]) => 2,
            // These are FUTEX_WAIT and FUTEX_WAKE.
            ("futex" | "futex_time64", [_, operation, ..]) if operation & 0x7f == 0 => 4,
            ("futex" | "futex_time64", [_, operation, ..]) if operation & 0x7f == 1 => 3,
            _ => return &self.parameters,
        };
        &self.parameters[..count]
    }

    /// Clears the bits that the kernel ignores. They hold leftovers, which may be private.
    #[inline]
    pub fn trim(&self, registers: &[u64; 6]) -> [u64; 6] {
        let word = u64::MAX >> (64 - 8 * u32::from(self.arch.word_size()));
        let mut kept = [0; 6];
        for &Parameter { kind, register, .. } in self.used_parameters(registers) {
            kept[register] =
                registers[register] & if kind.is_narrow() { u32::MAX.into() } else { word };
            if kind == Kind::Offset && word != u64::MAX {
                kept[register + 1] = registers[register + 1] & word;
            }
        }
        kept
    }
}

impl Kind {
    /// Whether it has 32 bits on every architecture.
    fn is_narrow(self) -> bool {
        use Kind::*;
        matches!(self, Int | Unsigned | Octal | Constant(_) | Descriptor | Destination | Folder)
    }
}
