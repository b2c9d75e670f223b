//! The kernel wants BTF for a program that passes one of its own functions to a helper. All of ours get the
//! same type, which says only that they are static.

/// The number of that type.
const FUNCTION_TYPE: u32 = 3;

/// `struct bpf_func_info`.
#[repr(C)]
pub struct Info {
    first_instruction: u32,
    type_id: u32,
}

/// Lists the program's functions, in order. The list is empty if it has only its main one.
pub fn list(code: &[u64]) -> Vec<Info> {
    // An opcode, and the kind of its operand. The target register lies between those.
    const MASK: u64 = 0xf0ff;
    const CALL_OF_OWN: u64 = 0x1085;
    const ADDRESS_OF_OWN: u64 = 0x4018;
    let references =
        (1_u32..).zip(code).filter(|(_, it)| matches!(*it & MASK, CALL_OF_OWN | ADDRESS_OF_OWN));
    let mut starts: Vec<_> =
        references.map(|(next, it)| next.wrapping_add((it >> 32) as u32)).collect();
    starts.extend((!starts.is_empty()).then_some(0));
    starts.sort_unstable();
    starts.dedup();
    starts
        .into_iter()
        .map(|first_instruction| Info { first_instruction, type_id: FUNCTION_TYPE })
        .collect()
}

/// The BTF for `static int f(void)`.
pub fn types() -> Vec<u8> {
    const MAGIC_AND_VERSION: u32 = 0x0001_eb9f;
    const HEADER_SIZE: u32 = 24;
    const NAMES: &[u8] = b"\0int\0f\0";
    // Each type has its name's offset, its kind in the top byte, and its size or the type that it refers to.
    const INTEGER: [u32; 4] = [1, 1 << 24, 4, 32];
    const PROTOTYPE: [u32; 3] = [0, 13 << 24, 1];
    const FUNCTION: [u32; 3] = [5, 12 << 24, 2];
    let types = [&INTEGER[..], &PROTOTYPE, &FUNCTION].concat();
    let size = size_of_val(&types[..]) as u32;
    let header = [MAGIC_AND_VERSION, HEADER_SIZE, 0, size, size, NAMES.len() as u32];
    header
        .iter()
        .chain(&types)
        .flat_map(|word| word.to_le_bytes())
        .chain(NAMES.iter().copied())
        .collect()
}
