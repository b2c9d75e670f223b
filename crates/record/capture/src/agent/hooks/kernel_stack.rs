//! A copy of the stack, as a fetch program takes it.

use tracewright_abi::Arch;
use tracewright_binary::{Convention, Operator, Term, TermContext};
use tracewright_fetch::{FetchRequest, Snapshot};
use tracewright_ingest::{UserState, registers_as_sampled};

/// Each is read apart, since the stack may end after any.
const PAGES: u64 = 12;
const PAGE: u64 = 4096;

pub fn want(convention: Convention, wants: &mut FetchRequest) {
    wants.value(Term::Bias);
    convention.general_registers().iter().for_each(|&number| wants.value(Term::Register(number)));
    let first =
        Term::Register(convention.stack_pointer()).with(Operator::And, Term::Constant(!(PAGE - 1)));
    (0..PAGES).for_each(|page| {
        wants.block(first.clone().plus((page * PAGE).cast_signed()), PAGE as usize)
    });
}

/// At a probe that has that ELF address.
pub fn read(snapshot: &Snapshot, address: u64) -> Option<UserState> {
    let arch = Arch::HOST;
    let sp = snapshot.register(Convention::of(arch).stack_pointer()).ok()?;
    let pc = snapshot.bias().ok()?.wrapping_add(address);
    let pages = (0..PAGES).map_while(|page| {
        snapshot.block((sp & !(PAGE - 1)).wrapping_add(page * PAGE), PAGE as usize).ok()
    });
    let pages: Vec<_> = pages.collect();
    let (register_mask, registers) =
        registers_as_sampled(arch, pc, |number| snapshot.register(number).ok())?;
    let stack = pages.concat().get((sp % PAGE) as usize..)?.into();
    Some(UserState::Copy {
        is_32_bit: arch.word_size() == 4,
        registers,
        register_mask,
        stack,
        hit_limit: pages.len() as u64 == PAGES,
    })
}
