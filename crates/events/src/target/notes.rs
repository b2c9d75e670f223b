//! Sites and notes, in assembly: a `static` can depend on no generic type, and a note cannot name
//! it without a relocation.
#![allow(named_asm_labels, reason = "each label is under .ifndef")]

use super::arch::{
    self, asm_giving_site, asm_taking_values, memory_operand, no_relocation, take_address,
};
use crate::signature::{Enumerator, HasText, Names, Text};
use crate::site::{Site, Value};
use crate::tracepoint::{Fields, Tracepoint};
use std::arch::asm;
use std::marker::PhantomData;

/// Calls `$asm!` with a text and its zero byte between two runs of lines. Operands can only be
/// numbers, so the text is cut into the chunks that are listed.
macro_rules! asm_with_text {
    (
        $asm:ident!($($register:ident)?), $text:expr, [$($chunk:literal)*],
        [$($before:expr),*], [$($after:expr),*], $($operands:tt)*
    ) => {
        $asm!(
            $($register,)?
            $($before,)*
            $(concat!(".if {length} / 16 > ", $chunk, "\n.octa {}\n.endif"),)*
            ".set .Ltracewright_left, {length} % 16",
            ".irp half, {tail_low}, {tail_high}",
            ".irp shift, 0, 8, 16, 24, 32, 40, 48, 56",
            ".if .Ltracewright_left > 0",
            r".byte (\half >> \shift) & 255",
            ".set .Ltracewright_left, .Ltracewright_left - 1",
            ".endif\n.endr\n.endr\n.byte 0",
            $($after,)*
            $(const $text.chunk($chunk),)*
            length = const $text.length,
            tail_low = const $text.tail() as u64,
            tail_high = const ($text.tail() >> 64) as u64,
            $($operands)*
        )
    };
}

/// The assembly of an ELF note, up to where its contents start.
macro_rules! note_start {
    ($section:literal, $owner:literal, $kind:literal) => {
        concat!(
            ".pushsection ",
            $section,
            ", %note\n.balign 4\n",
            ".4byte 774f - 773f, 776f - 775f, ",
            $kind,
            "\n",
            "773: .asciz \"",
            $owner,
            "\"\n774: .balign 4\n775:"
        )
    };
}

macro_rules! note_end {
    () => {
        "776: .balign 4\n.popsection"
    };
}

/// Returns the site for a signature. Each module has its own, hidden from all others. Its note is
/// in no section group, so that `--gc-sections` keeps it.
///
/// `.probes` starts a page. lld would have it share a page of the file with RELRO, and the kernel
/// would then raise semaphores in the wrong one of the two mappings.
#[inline(always)]
pub fn site<Signature: HasText>() -> Option<&'static Site> {
    let site: *const Site;
    // SAFETY: it only takes the address of a zeroed, aligned site, which lasts as long as the code.
    unsafe {
        asm_with_text!(
            asm_giving_site!(site),
            Signature::TEXT,
            [0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
             32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47],
            [
                ".ifndef tracewright.page",
                ".pushsection .probes, \"awG\", %progbits, tracewright.page, comdat",
                ".weak tracewright.page\n.hidden tracewright.page",
                ".balign {page}\ntracewright.page: .zero 8\n.popsection\n.endif",
                ".ifndef tracewright.site_{hash}",
                ".pushsection .probes, \"awG\", %progbits, tracewright.site_{hash}, comdat",
                ".weak tracewright.site_{hash}\n.hidden tracewright.site_{hash}",
                ".balign 8\ntracewright.site_{hash}:\n778: .zero {size}",
                concat!(".reloc 778b, ", no_relocation!(), ", tracewright.page"),
                ".size tracewright.site_{hash}, {size}\n.popsection",
                note_start!(".note.tracewright, \"a\"", "tracewright", 1),
                ".4byte tracewright.site_{hash} - ."
            ],
            [note_end!(), ".endif", take_address!("tracewright.site_{hash}")],
            hash = const Signature::TEXT.hash(),
            size = const size_of::<Site>(),
            page = const arch::LARGEST_PAGE,
            options(pure, nomem, nostack, preserves_flags)
        );
        // Tells the optimiser that the `Option` is never `None`.
        std::hint::assert_unchecked(!site.is_null());
        Some(&*site)
    }
}

struct ProbeName<N>(PhantomData<N>);

impl<N: Names> HasText for ProbeName<N> {
    const TEXT: &'static Text = &{
        let text = Text::new().name(N::PROVIDER).name("\0").name(N::EVENT);
        assert!(text.length <= 128, "a provider and an event's name may take 127 bytes in all");
        text
    };
}

/// Emits the `nop` and the note of a USDT probe.
///
/// Debuggers need the section `.stapsdt.base`. The empty relocation saves it from `--gc-sections`.
/// gold fails if it collects code that a note names; it alone keeps what an exception table names.
#[inline(always)]
pub fn pass_usdt_probe<N: Names, F: Fields>(values: *const Value) {
    // SAFETY: the only instruction is a `nop`.
    unsafe {
        asm_with_text!(
            asm_taking_values!(values),
            ProbeName::<N>::TEXT,
            [0 1 2 3 4 5 6 7],
            [
                ".ifndef _.stapsdt.base",
                ".pushsection .stapsdt.base, \"aG\", %progbits, .stapsdt.base, comdat",
                ".weak _.stapsdt.base\n.hidden _.stapsdt.base",
                "_.stapsdt.base: .zero 1\n.size _.stapsdt.base, 1\n.popsection\n.endif",
                concat!("777: nop\n.reloc 777b, ", no_relocation!(), ", _.stapsdt.base"),
                ".pushsection .gcc_except_table.probed, \"a?\", %progbits",
                ".balign 4\n.4byte 777b - .\n.popsection",
                note_start!(".note.stapsdt, \"?\"", "stapsdt", 3),
                ".dc.a 777b, _.stapsdt.base, tracewright.site_{hash} + {semaphore}"
            ],
            [
                ".irp at, 0, 16, 32, 48, 64, 80, 96, 112, 128, 144, 160, 176, 192, 208, 224, 240, \
                 256, 272, 288, 304, 320, 336, 352, 368, 384, 400, 416, 432, 448, 464, 480, 496",
                r".if \at / 16 < {count}",
                ".if \\at\n.ascii \" \"\n.endif",
                ".if ({signed} >> (\\at / 16)) & 1\n.ascii \"-\"\n.endif",
                concat!(".ascii \"8@", memory_operand!(r"\at"), "\""),
                r".if ({with_length} >> (\at / 16)) & 1",
                ".irp next, 8, 24, 40, 56, 72, 88, 104, 120, 136, 152, 168, 184, 200, 216, 232, 248, \
                 264, 280, 296, 312, 328, 344, 360, 376, 392, 408, 424, 440, 456, 472, 488, 504",
                r".if \next == \at + 8",
                concat!(".ascii \" 8@", memory_operand!(r"\next"), "\"\n.endif\n.endr"),
                ".endif\n.endif\n.endr\n.byte 0",
                note_end!()
            ],
            hash = const Tracepoint::<N, F>::TEXT.hash(),
            count = const N::FIELDS.len(),
            signed = const F::SIGNED,
            with_length = const F::WITH_LENGTH,
            semaphore = const size_of::<isize>(),
            options(readonly, nostack, preserves_flags)
        );
    }
}

struct Label<E>(PhantomData<E>);

impl<E: Enumerator> HasText for Label<E> {
    const TEXT: &'static Text = &{
        let text = Text::new().type_token(E::TYPE).part(E::LABEL);
        assert!(text.length <= 128, "the name of a variant may take 106 bytes");
        text
    };
}

/// Emits a note with the name and the value of an enum's variant.
#[inline(always)]
pub fn declare_enumerator<E: Enumerator>() {
    // SAFETY: it has no instructions.
    unsafe {
        asm_with_text!(
            asm!(),
            Label::<E>::TEXT,
            [0 1 2 3 4 5 6 7],
            [
                ".ifndef .Ltracewright_label_{hash}\n.set .Ltracewright_label_{hash}, 1",
                note_start!(".note.tracewright, \"a\"", "tracewright", 2),
                ".8byte {value}"
            ],
            [note_end!(), ".endif"],
            hash = const Label::<E>::TEXT.hash(),
            value = const E::VALUE,
            options(nomem, nostack, preserves_flags)
        );
    }
}
