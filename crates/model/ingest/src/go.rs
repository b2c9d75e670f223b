//! What the unwinder and the kernel's filter need of a Go program.

use tracewright_abi::{Arch, ElfAddress};
use tracewright_binary::{Binary, GoTable};
use tracewright_unwind::{GoFrame, GoFrames, GoRole};

pub(crate) struct Frames(pub GoTable);

impl GoFrames for Frames {
    fn at(&self, address: ElfAddress) -> Option<GoFrame> {
        let function = self.0.function_at(address.0)?;
        let role = match function.name() {
            // These two leave their goroutine behind, which another thread may then run.
            b"runtime.mcall" | b"runtime.morestack" | b"runtime.clone" => GoRole::Outermost,
            // The program's first instructions, which have no caller either.
            name if name.starts_with(b"_rt0_") && !name.ends_with(b"_lib") => GoRole::Outermost,
            b"runtime.asyncPreempt" | b"runtime.sigpanic" => GoRole::Injected,
            // Go's own tracebacks stop there, but the kernel's frame leads on.
            b"runtime.sigtramp" => GoRole::Ordinary,
            _ if function.is_outermost() => GoRole::Outermost,
            _ if function.writes_sp() => GoRole::SwitchesStack,
            _ => GoRole::Ordinary,
        };
        Some(GoFrame { size: function.frame_size(address.0)?, role })
    }
}

/// How to find the two stacks of a Go program's thread: its own, and that of its goroutine.
#[derive(Clone, Copy)]
pub struct GoThreads {
    /// Where the pointer to the current `g` is, from the thread pointer.
    pub g_offset: i32,
    /// Where `curg` is in an `m`.
    pub curg_offset: u32,
    /// Whether C can call back into Go.
    pub has_cgo: bool,
}

impl GoThreads {
    /// Both offsets differ between builds. `runtime.systemstack` has them in its instructions.
    pub(crate) fn of(binary: &Binary, table: &GoTable) -> Option<Self> {
        const LOAD_G: &[u8] = &[0x64, 0x48, 0x8b, 0x04, 0x25]; // mov %fs:n,%rax
        const LOAD_G_OFFSET: &[u8] = &[0x48, 0xc7, 0xc1]; // mov $n,%rcx
        const COMPARE_CURG: &[u8] = &[0x48, 0x3b, 0x83]; // cmp n(%rbx),%rax
        (binary.arch() == Arch::X86_64).then_some(())?;
        let start = table.function_named("runtime.systemstack")?.range.start;
        let code = binary.read_up_to(ElfAddress(start), 96);
        let operand = |opcode: &[u8]| {
            let mut places = (0..code.len()).filter_map(|at| code[at..].strip_prefix(opcode));
            places.next()?.first_chunk().copied().map(i32::from_le_bytes)
        };
        Some(Self {
            g_offset: operand(LOAD_G).or_else(|| operand(LOAD_G_OFFSET))?,
            curg_offset: operand(COMPARE_CURG)?.try_into().ok()?,
            has_cgo: table.function_named("runtime.cgocallbackg").is_some()
                && table.function_named("crosscall2").is_some(),
        })
    }
}
