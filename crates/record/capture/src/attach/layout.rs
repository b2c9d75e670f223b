//! Where a process has its C library, its loader, its allocator and our agent.

use super::image::{AGENT_NAME, AGENT_PREFIX};
use super::refusal::{AttachRefusal, process_gone};
use crate::mapped::MappedFiles;
use crate::procfs::{self, Auxv};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use tracewright_abi::{Arch, ElfAddress, LoadBias, RuntimeAddress};
use tracewright_binary::Binary;
use tracewright_ingest::{Backing, Mapping, ModuleFile};
use tracewright_unwind::{AddressSpace, Code};

/// What a module is, as far as it matters for loading a library safely.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Loader,
    Libc,
    Allocator,
    Agent,
    Other,
}

/// An executable mapping, with its file.
struct Module {
    code: Range<u64>,
    bias: LoadBias,
    file: Arc<ModuleFile>,
    role: Role,
}

/// The code that a process has mapped, at one moment.
pub struct ProcessLayout {
    /// The program's own mappings come first.
    modules: Vec<Module>,
    /// The program has a `malloc` of its own, which cannot be told from its other code.
    pub has_hidden_allocator: bool,
    auxiliary: Auxv,
}

fn role_of(binary: &Binary) -> Role {
    let soname = binary.soname().unwrap_or_default();
    match soname.split(['.', '-']).next() {
        _ if binary.path() == Path::new(&*AGENT_NAME) => Role::Agent,
        Some("ld") => Role::Loader,
        Some("libc" | "libpthread" | "libdl") => Role::Libc,
        _ if !binary.is_program() && binary.exported_address("malloc").is_some() => Role::Allocator,
        _ => Role::Other,
    }
}

fn unsupported(cause: impl Into<String>) -> AttachRefusal {
    AttachRefusal::Unsupported(cause.into())
}

impl ProcessLayout {
    /// Reads the layout, and refuses a program in which the agent cannot work.
    pub fn of(pid: u32, files: &mut MappedFiles) -> Result<Self, AttachRefusal> {
        let tid = *procfs::threads(pid).first().ok_or_else(|| process_gone(pid))?;
        let mut modules = Vec::new();
        for Mapping { start, length, offset, path, backing, .. } in
            files.all_of(tid).map_err(|_| process_gone(pid))?
        {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match backing {
                _ if name.starts_with(&format!("memfd:{AGENT_PREFIX}")) => {
                    return Err(unsupported("it has the agent of another version of Tracewright"));
                }
                _ if name.starts_with(AGENT_PREFIX) && name != *AGENT_NAME => {
                    return Err(unsupported(
                        "it was launched under Tracewright, and has that recorder's agent",
                    ));
                }
                Backing::File(file)
                    if let Some(bias) = file.binary.load_bias(start, length, offset) =>
                {
                    // Read the unwind table now, so that no thread is stopped meanwhile.
                    file.table();
                    modules.push(Module {
                        code: start.0..start.0 + length,
                        bias,
                        role: role_of(&file.binary),
                        file,
                    });
                }
                Backing::Unreadable(cause)
                    if name.starts_with("libc.") || name.starts_with("ld-") =>
                {
                    return Err(unsupported(format!("its C library cannot be read: {cause}")));
                }
                _ => {}
            }
        }
        let program =
            &modules.first().ok_or_else(|| unsupported("its program cannot be read"))?.file.binary;
        if program.arch() != Arch::HOST {
            return Err(unsupported("it is a 32-bit program"));
        } else if program
            .exported_address("_cgo_topofstack")
            .or(program.exported_address("crosscall2"))
            .is_some()
        {
            return Err(unsupported("it is written in Go, whose stacks have no room for it"));
        }
        let has_hidden_allocator = program.exported_address("malloc").is_some();
        let auxiliary = Auxv::of(tid).map_err(|_| process_gone(pid))?;
        let layout = Self { modules, has_hidden_allocator, auxiliary };
        layout
            .in_libc("gnu_get_libc_version")
            .map_err(|_| unsupported("it is static, or its C library is not glibc"))?;
        layout.in_libc("dlopen").map_err(|_| {
            unsupported("its glibc is older than 2.34, and it has not loaded libdl")
        })?;
        Ok(layout)
    }

    fn with_role(&self, role: Role) -> impl Iterator<Item = &Module> {
        self.modules.iter().filter(move |module| module.role == role)
    }

    /// The address of a function that the C library exports.
    pub fn in_libc(&self, name: &str) -> Result<u64, AttachRefusal> {
        let find = |module: &Module| {
            Some(module.file.binary.exported_address(name)?.wrapping_add(module.bias.0))
        };
        // `dlmopen` may have added other copies, which lie below the first.
        let all: Vec<_> = self.with_role(Role::Libc).collect();
        all.into_iter()
            .rev()
            .find_map(find)
            .ok_or_else(|| unsupported(format!("its C library has no `{name}`")))
    }

    /// The address of the instructions in libc that make the system call `rt_sigreturn`.
    pub fn restorer(&self) -> Result<u64, AttachRefusal> {
        const CODE: [u8; 9] = [0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05];
        let find = |Module { code, bias, file, .. }: &Module| {
            let bytes = file
                .binary
                .read_up_to(bias.to_elf(RuntimeAddress(code.start)), code.end - code.start);
            Some(
                code.start
                    + bytes.windows(CODE.len()).position(|it| it[0] == CODE[0] && it == CODE)?
                        as u64,
            )
        };
        self.with_role(Role::Libc)
            .find_map(find)
            .ok_or_else(|| unsupported("its C library has no way back from a signal"))
    }

    /// The address at which the agent is loaded, or `None` if it is not.
    pub fn agent(&self) -> Option<u64> {
        self.with_role(Role::Agent).next().map(|module| module.bias.0)
    }

    /// An entry of the auxiliary vector, or 0 if there is none.
    pub fn auxiliary(&self, key: u64) -> u64 {
        self.auxiliary.get(key).unwrap_or(0)
    }

    fn module_at(&self, address: u64) -> Option<&Module> {
        // The agent's thunks lie among its data.
        let has_it =
            |it: &&Module| it.file.binary.has_data_at(ElfAddress(address.wrapping_sub(it.bias.0)));
        let found = self.modules.iter().find(|module| module.code.contains(&address));
        found.or_else(|| self.with_role(Role::Agent).find(has_it))
    }

    /// Whether the address is in a function that waits for signals or unblocks them. Those hold no
    /// lock.
    pub fn accepts_signals_at(&self, address: RuntimeAddress) -> bool {
        let names = [
            "select",
            "pselect",
            "poll",
            "ppoll",
            "epoll_wait",
            "epoll_pwait",
            "pause",
            "sigsuspend",
            "sigprocmask",
            "pthread_sigmask",
        ];
        self.module_at(address.0).is_some_and(|module| {
            module.file.binary.is_inside_export(module.bias.to_elf(address), &names)
        })
    }

    pub fn role_at(&self, address: RuntimeAddress) -> Role {
        self.module_at(address.0).map_or(Role::Other, |module| module.role)
    }
}

impl AddressSpace for ProcessLayout {
    fn locate(&self, address: RuntimeAddress) -> Option<Code<'_>> {
        self.module_at(address.0)
            .map(|module| Code { table: Some(module.file.table()), bias: module.bias })
    }
}
