//! The interface to the host: what a script's probes need from the traced program, and how the host
//! supplies it.

use crate::Span;
use std::fmt;

/// One handler at one probe point, with all that the handler may read there.
#[derive(Clone, Debug)]
pub struct Probe {
    /// Where the probe goes, after aliases have been expanded.
    pub point: Point,
    /// The target values that the handler and its functions name. [`Hit`] identifies each by its
    /// index here.
    pub needs: Vec<TargetValue>,
    /// All the memory that the handler may read, apart from its target values.
    pub reads: Vec<Read>,
    /// The argument numbers that are given to `int_arg` and the like, in ascending order. If one is
    /// not constant, all of 1 to 6 are listed.
    pub arguments: Vec<u32>,
    /// The names that are given to `register`. `None` stands for a name that is not constant.
    pub registers: Vec<Option<String>>,
    /// What else the handler wants from a hit.
    pub uses: Uses,
    /// The indexes of earlier probes marked `!`. If any of them resolves, this one is dropped.
    pub yields_to: Vec<usize>,
    /// Where the point is written in the script.
    pub span: Span,
}

/// A probe point, such as `process("a").function("f").return`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Point {
    /// The parts between the dots. There is at least one in a script's point.
    pub components: Vec<Component>,
    /// Whether it is marked `?` or `!`, and so need not resolve.
    pub is_optional: bool,
    /// Whether it is marked `!`: if it resolves, the points after it in its list are dropped.
    pub is_sufficient: bool,
}

/// One part of a probe point, such as `function("f")`.
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    /// The word before the parentheses. It may have `*` in it.
    pub name: String,
    /// The literal in parentheses, or `None` if there are no parentheses.
    pub argument: Option<Value>,
}

/// A value of one of the language's two types.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A `long`, which has 64 bits on every architecture.
    Integer(i64),
    /// A `string`.
    Text(String),
}

/// A target value: a value of the traced program that a handler names, such as `$order->items[i]`.
#[derive(Clone, Debug)]
pub struct TargetValue {
    /// What the expression starts from, such as `$order`.
    pub root: Root,
    /// The members and indexes that follow the root.
    pub path: Vec<Step>,
    /// For each input of [`Hit::value`], every formula that it can equal. An input's list is empty
    /// if that is not known.
    pub inputs: Vec<Vec<Formula>>,
    /// Whether it follows `&`, so that its address is wanted.
    pub is_address: bool,
    /// How deeply it is pretty-printed: 0 for not at all, 1 for a `$` suffix, and 2 for `$$`.
    pub pretty: u8,
    /// Whether it is inside `@entry()`, and so is read when the function is entered.
    pub at_entry: bool,
    /// Whether it may be missing: `@defined` or `@choose_defined` tests it, or it is read only
    /// under such a test.
    pub is_optional: bool,
    /// Where it is first written in its handler or function.
    pub span: Span,
}

/// The start of a target value's expression.
#[derive(Clone, Debug, PartialEq)]
pub enum Root {
    /// `$name` or `@var("name")`: the variable of that name that is in scope at the probe point.
    Variable(String),
    /// `@var("name@file", "module")`, with a file, a module or both.
    Global {
        /// The variable's name.
        name: String,
        /// The source file that defines it, if the script names one.
        file: Option<String>,
        /// The executable or library that holds it, if the script names one.
        module: Option<String>,
    },
    /// `$return`: the function's result.
    Return,
    /// `returnval()` and `retval`: the register that holds a result, which needs no DWARF.
    RawReturn,
    /// `$$parms`: a string with the names and values of the parameters.
    Parameters,
    /// `$$vars`: a string with the names and values of the parameters and the locals.
    Variables,
    /// `$$locals`: a string with the names and values of the locals.
    Locals,
    /// `$$return`: the function's result as a string.
    ReturnText,
    /// `$$name`: the name of the mark or tracepoint, or else of the function.
    Name,
    /// `$$provider`: the provider of the mark or tracepoint.
    Provider,
    /// `@cast(address, "type", "module")`. The address is the first input.
    Cast {
        /// The type of what the address points to.
        type_name: String,
        /// The file whose DWARF defines the type, if the script names one.
        module: Option<String>,
    },
}

/// One step from a target value to a part of it.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// `->name`: a member of a structure.
    Member(String),
    /// `[i]`: an element of an array. The index is one of the inputs.
    Index,
    /// Leaves the value behind, and goes on with an object at the address that the next input gives.
    /// So a local gets the type of the pointer that it was set to.
    At {
        /// Whether the object has the value's own type, and not the type that the value points to.
        is_own_type: bool,
    },
}

/// A symbolic expression for an integer, which can be evaluated at the hit without running the
/// handler.
#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    /// A number that is known before the run.
    Constant(i64),
    /// A target value, by its index in [`Probe::needs`]. It is an integer, and its inputs are all
    /// known and never lead back to it. The formula stands for its value with each choice of those
    /// inputs.
    TargetValue(usize),
    /// The function's argument with this number, counting from 1, by the calling convention.
    Argument(u32),
    /// The register with this name.
    Register(String),
    /// An integer in memory, zero-extended to 64 bits.
    Load {
        /// Where the integer is.
        address: Box<Formula>,
        /// Its size in bytes.
        size: u8,
    },
    /// An operation on a left and a right operand.
    Binary(Arithmetic, Box<Formula>, Box<Formula>),
}

/// The operations of a [`Formula`]. They wrap on overflow, and a shift's count is always from 0 to
/// 63.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    /// `left + right`
    Add,
    /// `left - right`
    Subtract,
    /// `left * right`
    Multiply,
    /// `left & right`
    And,
    /// `left | right`
    Or,
    /// `left << right`
    ShiftLeft,
    /// A logical shift, which fills with zeros.
    ShiftRight,
    /// An arithmetic shift, which keeps the sign.
    ShiftRightSigned,
}

/// Memory that a handler may read.
#[derive(Clone, Debug, PartialEq)]
pub struct Read {
    /// Where the memory starts, or `None` if only running the handler can tell.
    pub address: Option<Formula>,
    /// How much is read there.
    pub extent: Extent,
    /// Whether the read is inside `@entry()`, and so happens when the function is entered.
    pub at_entry: bool,
    /// Where the read is written in the script.
    pub span: Span,
}

/// The kind and the size of a [`Read`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Extent {
    /// An integer of this many bytes.
    Integer(u8),
    /// A string that ends with a zero byte. It has its maximum length in bytes, if the script gives
    /// a constant one.
    Text(Option<usize>),
    /// A block of bytes, for `%m` or `%M`. It has its maximum length, or `None` if that is not
    /// constant.
    Bytes(Option<usize>),
}

/// What a handler uses, itself or through the functions that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Uses {
    /// It has `@entry()`, so the host must call [`Runner::enter`](crate::Runner::enter) when the
    /// function is entered.
    pub entry: bool,
    /// It calls for a backtrace, through [`Hit::stack`].
    pub stack: bool,
    /// It calls `uaddr`, which needs [`Hit::address`].
    pub address: bool,
    /// It calls `ppid`, which needs [`Hit::parent_pid`].
    pub parent: bool,
    /// It calls a function that reads the kernel's memory, such as `kernel_int`.
    pub kernel_memory: bool,
    /// It calls `backtrace`, which needs [`Hit::kernel_stack`].
    pub kernel_stack: bool,
}

/// The symbol that an address in the kernel belongs to.
pub struct KernelSymbol {
    /// The function's or the variable's name.
    pub name: &'static str,
    /// The loadable module that has it, if any.
    pub module: Option<&'static str>,
    /// How far into it the address is.
    pub offset: u64,
    /// How far it is from its start to the next symbol.
    pub size: u64,
}

/// One pass of a thread through a probe point. An error from a method becomes a run-time error of
/// the script, which `try` can catch.
pub trait Hit {
    /// When it happened, in nanoseconds from the start of the run.
    fn time(&self) -> u64;
    /// The id of the thread's process.
    fn pid(&self) -> u32;
    /// The id of that process's parent.
    fn parent_pid(&self) -> u32;
    /// The kernel's id for the thread.
    fn tid(&self) -> u32;
    /// The command name that `execname()` returns.
    fn execname(&self) -> &str;
    /// The name of the probed function.
    fn function(&self) -> &str;
    /// The address of the probed instruction.
    fn address(&self) -> u64;
    /// The probe point, as `pp()` returns it.
    fn point(&self) -> &str;
    /// Whether the target value with this index in [`Probe::needs`] exists here.
    fn is_defined(&self, target_value: usize) -> bool;
    /// Reads the target value with this index in [`Probe::needs`]. `inputs` are the address of a
    /// `@cast`, and then each array index. Pretty-printed values and the `$$` roots give text, and
    /// the rest give integers.
    fn value(&self, target_value: usize, inputs: &[i64]) -> Result<Value, String>;
    /// Reads the function's argument with this number, counting from 1, by the calling convention.
    fn argument(&self, number: u32) -> Result<i64, String>;
    /// Reads the register with this name.
    fn register(&self, name: &str) -> Result<i64, String>;
    /// Whether the address is in the kernel's memory. It can be only for a probe in the kernel.
    fn is_kernel_address(&self, _address: u64) -> bool {
        false
    }
    /// Reads a string that ends with a zero byte, or its first `max` bytes.
    fn read_text(&self, address: u64, max: usize) -> Result<String, String>;
    /// Reads an integer of `size` bytes, and zero-extends it.
    fn read_integer(&self, address: u64, size: u8) -> Result<u64, String>;
    /// Reads exactly `length` bytes.
    fn read_bytes(&self, address: u64, length: usize) -> Result<Vec<u8>, String>;
    /// The thread's backtrace as lines of text, with the innermost frame first.
    fn stack(&self) -> Result<Vec<String>, String>;
    /// The addresses on the kernel's stack, with the innermost first.
    fn kernel_stack(&self) -> Result<Vec<u64>, String> {
        Err("only a probe in the kernel has the kernel's stack".into())
    }
}

/// The facts about a run that are the same for all of its hits.
#[derive(Clone, Copy, Debug)]
pub struct RunContext {
    /// The id of the traced process, which `target()` returns, or 0 if there is none.
    pub target: u32,
    /// When the run started, in nanoseconds since 1970.
    pub unix_start: u64,
}

impl Root {
    /// Whether it is one of the `$$` strings.
    pub(crate) fn is_text(&self) -> bool {
        use Root::*;
        matches!(self, Parameters | Variables | Locals | ReturnText | Name | Provider)
    }
}

impl Uses {
    /// Adds what a called function uses.
    pub(crate) fn include(&mut self, other: Uses) {
        self.entry |= other.entry;
        self.stack |= other.stack;
        self.address |= other.address;
        self.parent |= other.parent;
        self.kernel_memory |= other.kernel_memory;
        self.kernel_stack |= other.kernel_stack;
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, component) in self.components.iter().enumerate() {
            write!(f, "{}{}", if index == 0 { "" } else { "." }, component.name)?;
            match &component.argument {
                Some(Value::Integer(number)) => write!(f, "({number})")?,
                Some(Value::Text(text)) => write!(f, "({text:?})")?,
                None => {}
            }
        }
        f.write_str(match (self.is_sufficient, self.is_optional) {
            (true, _) => "!",
            (false, true) => "?",
            (false, false) => "",
        })
    }
}
