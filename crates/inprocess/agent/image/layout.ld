/* Each byte's address is its offset in the file. A static program can then load the agent with one
   mmap, which leaves out only the room for hooks. */
EXTERN(tracewright_static_start tracewright_early_start)
ENTRY(tracewright_static_start)

PHDRS {
    code PT_LOAD FILEHDR PHDRS FLAGS(5);
    data PT_LOAD FLAGS(6);
    dynamic PT_DYNAMIC;
    note PT_NOTE;
    tls PT_TLS;
    unwind PT_GNU_EH_FRAME;
    stack PT_GNU_STACK FLAGS(6);
}

SECTIONS {
    . = SIZEOF_HEADERS;
    .note.gnu.build-id : { *(.note.gnu.build-id) } :code :note
    .hash : { *(.hash) } :code
    .gnu.hash : { *(.gnu.hash) }
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .gnu.version : { *(.gnu.version) }
    .gnu.version_d : { *(.gnu.version_d) }
    . = ALIGN(8);
    HIDDEN(tracewright_relocations = .);
    .rela.dyn : { *(.rela.*) }
    .rel.dyn : { *(.rel.*) }
    HIDDEN(tracewright_relocations_end = .);
    .text : { *(.text .text.*) *(.plt .plt.*) *(.sfpr .glink) }
    .rodata : { *(.rodata .rodata.*) }
    .ARM.extab : { *(.ARM.extab*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    .eh_frame_hdr : { *(.eh_frame_hdr) } :code :unwind
    .eh_frame : { KEEP(*(.eh_frame)) LONG(0) } :code

    . = ALIGN(CONSTANT(MAXPAGESIZE));
    HIDDEN(tracewright_data = .);
    .dynamic : { *(.dynamic) } :data :dynamic
    .tdata : { *(.tdata) } :data :tls
    .init_array : { KEEP(*(.init_array)) } :data
    .got : ALIGN(256) { *(.got .got.plt .toc) }
    .data : { KEEP(*(.data.tracepoints)) *(.data .data.*) *(.bss .bss.*) BYTE(0) }
    HIDDEN(tracewright_data_end = .);
    .bss : { *(.sbss.*) } :data

    /DISCARD/ : { *(.note.gnu.property) *(.comment) *(.llvmbc) *(.gcc_except_table*) }
}
