//! The arguments and the result of a system call, in a script.

use tracewright_abi::Arch;
use tracewright_binary::{Operator, Term};
use tracewright_fetch::{FetchRequest, Snapshot};
use tracewright_syscalls::{Call, Kind, Length, Memory, Parameter, Piece, PieceEnd, Signature};
use tracewright_uprobe::kprobes::pseudo;
use tracewright_uprobe::syscalls::{FIRST_AT_RETURN, argument_offset};

/// How much of a path, of a buffer and of each word of a command line `argstr` shows.
const PATH_BYTES: usize = 512;
const BUFFER_BYTES: u16 = 32;
const WORD_BYTES: usize = 64;
const WORDS: i64 = 12;

/// The register with this index, from the `pt_regs` that is the tracepoint's first argument.
pub fn register(index: usize) -> Option<Term> {
    let saved = Term::Register(pseudo::FIRST_ARGUMENT);
    Some(saved.plus(argument_offset(index)?).load(Arch::HOST.word_size()))
}

/// At the return, the result may have taken the first argument's register.
pub fn first_at_return() -> Term {
    Term::Register(pseudo::FIRST_ARGUMENT).plus(FIRST_AT_RETURN).load(Arch::HOST.word_size())
}

pub fn result() -> Term {
    Term::Register(pseudo::FIRST_ARGUMENT + 1).bits(0, 8 * Arch::HOST.word_size(), true)
}

/// A parameter's number, with the width and the sign of its kind.
pub fn parameter(&Parameter { kind, register: index, .. }: &Parameter) -> Option<Term> {
    let word = register(index)?;
    Some(match kind {
        Kind::Int | Kind::Descriptor | Kind::Destination | Kind::Folder => word.bits(0, 32, true),
        Kind::Unsigned | Kind::Octal | Kind::Constant(_) => word.bits(0, 32, false),
        Kind::Long => word.bits(0, 8 * Arch::HOST.word_size(), true),
        Kind::Offset if Arch::HOST.word_size() == 4 => {
            let high = register(index + 1)?.with(Operator::ShiftLeft, Term::Constant(32));
            high.with(Operator::Or, word)
        }
        _ => word,
    })
}

/// The addresses of the first words of a command line.
fn words(list: &Term) -> impl Iterator<Item = Term> {
    let size = Arch::HOST.word_size();
    (0..WORDS).map(move |index| list.clone().plus(index * i64::from(size)).load(size))
}

/// The memory that the call is given: the argument's index, its address, and what says its length.
fn inputs(signature: &Signature) -> impl Iterator<Item = (usize, Term, Length, usize)> {
    let reads = signature.reads(BUFFER_BYTES).filter(|read| !read.is_output);
    reads.filter_map(|it| Some((it.register, register(it.register)?, it.length, it.limit.into())))
}

/// Asks for all that [`show_arguments`] needs.
pub fn request_arguments(signature: &Signature, wants: &mut FetchRequest) {
    (0..6).filter_map(register).for_each(|term| wants.value(term));
    for (_, address, length, limit) in inputs(signature) {
        match length {
            Length::Text => wants.text(address, PATH_BYTES),
            Length::Strings => words(&address).for_each(|word| wants.text(word, WORD_BYTES)),
            _ => wants.block(address, limit),
        }
    }
}

/// The arguments as strace shows them. Memory that could not be read is shown by its address.
pub fn show_arguments(signature: &'static Signature, snapshot: &Snapshot) -> String {
    let value = |term: &Term| term.evaluate(snapshot).unwrap_or(0);
    let registers = std::array::from_fn(|index| register(index).as_ref().map_or(0, value));
    let mut memory = Vec::new();
    for (register, address, length, limit) in inputs(signature) {
        let mut add = |end, bytes: &[u8]| Piece { register, end, bytes }.append_to(&mut memory);
        let mut add_text = |address, most| match snapshot.text(address, most) {
            Ok(text) if text.bytes.len() < most => add(PieceEnd::Whole, &text.bytes),
            Ok(text) => add(PieceEnd::Cut, &text.bytes),
            Err(_) => {}
        };
        let next =
            registers.get(register + 1).map_or(0, |&next: &u64| next.min(limit as u64) as usize);
        let size = match length {
            Length::Text => {
                add_text(value(&address), PATH_BYTES);
                continue;
            }
            Length::Strings => {
                let starts: Vec<_> =
                    words(&address).map_while(|it| it.evaluate(snapshot).ok()).collect();
                starts
                    .iter()
                    .take_while(|&&start| start != 0)
                    .for_each(|&start| add_text(start, WORD_BYTES));
                starts.contains(&0).then(|| add(PieceEnd::EndOfList, &[]));
                continue;
            }
            Length::Next => next,
            Length::NextInWords => limit.min(8 * next),
            _ => limit,
        };
        snapshot.block(value(&address), size).iter().for_each(|bytes| add(PieceEnd::Whole, bytes));
    }
    let mut text = String::new();
    let call = Call { signature, registers: &registers, memory: Memory(&memory), result: None };
    call.put_arguments(&mut text, |_, _| {});
    text
}

/// The result as strace shows it.
pub fn show_result(signature: &'static Signature, result: i64) -> String {
    let mut text = String::new();
    Call { signature, registers: &[0; 6], memory: Memory(&[]), result: Some(result) }
        .put_result(&mut text);
    text
}
