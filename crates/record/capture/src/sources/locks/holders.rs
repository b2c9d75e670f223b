//! A holder's stack is the one at its release. A function that ends by unlocking has mostly jumped
//! there, and left no frame. These put it back.

use crate::agent::wait_message::WaitMessage;
use tracewright_abi::{Arch, ElfAddress, RuntimeAddress};
use tracewright_channel::locks::LockType;
use tracewright_channel::waits::WaitStep;
use tracewright_ingest::StackEditor;
use tracewright_patch::direct_callee;

/// How many frames a lock library's own wake-up may take.
const DEEPEST_JUMP: usize = 3;

pub fn restore_holder(stack: &mut StackEditor, release: &WaitMessage) {
    let WaitStep::Release { return_address, stack_pointer, frame_pointer, release_stack_pointer } =
        release.step
    else {
        return;
    };
    if release.lock_type == LockType::Futex {
        (0..DEEPEST_JUMP).rev().for_each(|depth| _ = restore_callee(stack, depth));
    } else if return_address != 0
        && stack.frame_address([return_address, stack_pointer, frame_pointer])
            == Some(release_stack_pointer)
    {
        // Whoever called the function that took the lock seems to have called for its release.
        let thumb_bit = u64::from(Arch::HOST == Arch::Arm);
        stack.insert(0, RuntimeAddress(return_address & !thumb_bit), true);
    }
}

/// Where a futex lock was taken is not known, but a direct call names the function that it made.
fn restore_callee(stack: &mut StackEditor, depth: usize) -> Option<()> {
    let return_address = stack.addresses().nth(depth)?;
    let (file, bias) = stack.file_at(return_address)?;
    let callee = direct_callee(&file.binary, bias.to_elf(return_address).0)?;
    let function = file.table().function_range(ElfAddress(callee))?;
    let inner = depth.checked_sub(1).and_then(|inner| stack.addresses().nth(inner));
    let is_there =
        inner.is_some_and(|it| (function.start..=function.end).contains(&bias.to_elf(it)));
    let is_stub = file.binary.plt_ranges().iter().any(|plt| plt.contains(&callee));
    // PowerPC's calls skip two instructions.
    let is_start = matches!(callee - function.start.0, 0 | 8);
    if is_start && !is_there && !is_stub {
        stack.insert(depth, RuntimeAddress(callee.wrapping_add(bias.0)), false);
    }
    Some(())
}
