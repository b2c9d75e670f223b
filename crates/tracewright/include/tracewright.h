/* tracewright.h: tracepoints for C11 and C++11 onward, with gcc or clang.
 * SPDX-License-Identifier: MIT OR Apache-2.0
 *
 *     TW_EVENT(shop, order, TW_I64(id, order->id), TW_STR(item, name));
 *     TW_EVENT_AT(WARNING, shop, sold_out);
 *     TW_SPAN(shop, checkout, TW_U64(cart, id));     ends with the enclosing scope
 *
 *     tracewright record -e 'shop:*' -- ./shop
 *
 * There is nothing to declare, link or initialise. Each argument is evaluated once, and only while
 * the tracepoint is on. Each tracepoint is also a USDT probe, for gdb and bpftrace.
 *
 * Define TRACEWRIGHT_DISABLE to compile the tracepoints away. In a statically linked program,
 * define TRACEWRIGHT_STATIC in one file before including this one.
 *
 * Names that end in an underscore are private.
 */
#ifndef TRACEWRIGHT_H
#define TRACEWRIGHT_H

#include <stddef.h>
#include <stdint.h>

/* (provider, name, up to 32 fields), at level INFO. */
#define TW_EVENT(...) TW_EVENT_(TW_LEVEL_INFO_, __VA_ARGS__)
#define TW_SPAN(...) TW_SPAN_(TW_JOIN_(tw_scope_, __COUNTER__), TW_LEVEL_INFO_, __VA_ARGS__)

/* The level is one of EMERG, ALERT, CRIT, ERROR, WARNING, NOTICE, INFO and DEBUG. */
#define TW_EVENT_AT(level, ...) TW_EVENT_(TW_LEVEL_##level##_, __VA_ARGS__)
#define TW_SPAN_AT(level, ...) \
    TW_SPAN_(TW_JOIN_(tw_scope_, __COUNTER__), TW_LEVEL_##level##_, __VA_ARGS__)

/* Fields: (name, value). The value is converted as by a cast. X is shown in hexadecimal. */
#define TW_I8(name, ...) (SIGNED_, "i8", #name, TW_BITS_(int8_t, __VA_ARGS__), ~)
#define TW_I16(name, ...) (SIGNED_, "i16", #name, TW_BITS_(int16_t, __VA_ARGS__), ~)
#define TW_I32(name, ...) (SIGNED_, "i32", #name, TW_BITS_(int32_t, __VA_ARGS__), ~)
#define TW_I64(name, ...) (SIGNED_, "i64", #name, TW_BITS_(int64_t, __VA_ARGS__), ~)
#define TW_U8(name, ...) (PLAIN_, "u8", #name, TW_BITS_(uint8_t, __VA_ARGS__), ~)
#define TW_U16(name, ...) (PLAIN_, "u16", #name, TW_BITS_(uint16_t, __VA_ARGS__), ~)
#define TW_U32(name, ...) (PLAIN_, "u32", #name, TW_BITS_(uint32_t, __VA_ARGS__), ~)
#define TW_U64(name, ...) (PLAIN_, "u64", #name, TW_BITS_(uint64_t, __VA_ARGS__), ~)
#define TW_X8(name, ...) (PLAIN_, "x8", #name, TW_BITS_(uint8_t, __VA_ARGS__), ~)
#define TW_X16(name, ...) (PLAIN_, "x16", #name, TW_BITS_(uint16_t, __VA_ARGS__), ~)
#define TW_X32(name, ...) (PLAIN_, "x32", #name, TW_BITS_(uint32_t, __VA_ARGS__), ~)
#define TW_X64(name, ...) (PLAIN_, "x64", #name, TW_BITS_(uint64_t, __VA_ARGS__), ~)
#define TW_HEX(name, ...) (PLAIN_, "x64", #name, TW_BITS_(uint64_t, __VA_ARGS__), ~)
#define TW_F32(name, ...) (PLAIN_, "f32", #name, tw_f32_(TW_CAST_(float, __VA_ARGS__)), ~)
#define TW_F64(name, ...) (PLAIN_, "f64", #name, tw_f64_(TW_CAST_(double, __VA_ARGS__)), ~)
#define TW_BOOL(name, ...) (PLAIN_, "bool", #name, TW_BITS_(tw_bool_, __VA_ARGS__), ~)
#define TW_PTR(name, ...) (PLAIN_, "ptr", #name, TW_BITS_(uintptr_t, __VA_ARGS__), ~)
/* Text that ends with a zero byte. This pointer and those below may be null. */
#define TW_STR(name, ...) (PLAIN_, "str", #name, tw_str_((__VA_ARGS__)), ~)

/* (name, pointer, length in bytes). */
#define TW_STRN(name, ...) (SIZED_, "text", #name, tw_text_(__VA_ARGS__), ~)
#define TW_BYTES(name, ...) (SIZED_, "bytes", #name, tw_bytes_(__VA_ARGS__), ~)
/* (name, type, pointer, count). The type is one of I8 to X64, F32, F64 and BOOL. */
#define TW_ARRAY(name, type, ...) \
    (SIZED_, TW_##type##S_, #name, tw_array_##type##_(__VA_ARGS__), ~)
/* (name, value, up to 32 enumerators). Any other value is shown as a number. */
#define TW_ENUM(name, value, ...) (ENUM_, ~, #name, TW_BITS_(int64_t, value), (__VA_ARGS__))

/* ---- What programs and the agent share: version 1 of the tracepoint ABI ---- */

struct tw_value {
    uint64_t bits, length;
};

struct tw_site {
    intptr_t shift; /* from `semaphore` to the switch that decides */
    uint16_t semaphore;
    uint16_t reserved;
    uint32_t id;
    uint64_t (*emit)(struct tw_site *, const struct tw_value *);
    void (*leave)(struct tw_site *, uint64_t token, int unwound);
    uint64_t agent[2];
};

/* ---- Languages and compilers ---- */

#define TW_ALWAYS_ __attribute__((__always_inline__, __no_instrument_function__, __nothrow__))
#ifdef __cplusplus
typedef bool tw_bool_;
#define TW_INLINE_ inline TW_ALWAYS_
#define TW_CAST_(type, ...) (type((__VA_ARGS__)))
#define TW_POINTER_(type, value) reinterpret_cast<type>(value)
#else
typedef _Bool tw_bool_;
/* Not static, since an inline function with external linkage may not call a static one. */
#define TW_INLINE_ extern __inline__ __attribute__((__gnu_inline__)) TW_ALWAYS_
#define TW_CAST_(type, ...) ((type)(__VA_ARGS__))
#define TW_POINTER_(type, value) ((type)(value))
#endif
#define TW_BITS_(type, ...) TW_CAST_(uint64_t, TW_CAST_(type, __VA_ARGS__))

/* gcc takes each line of assembly for an instruction when it decides what to inline. */
#if __GNUC__ >= 9 && !defined(__clang__)
#define TW_ASM_ __asm__ __inline__
#else
#define TW_ASM_ __asm__
#endif

/* The agent's functions carry no type information for a sanitizer to check. */
#ifdef __clang__
#define TW_CALLS_AGENT_ __attribute__((__no_sanitize__("cfi-icall", "function")))
#else
#define TW_CALLS_AGENT_
#endif

/* ---- Architectures ----
 * TW_ADDRESS_   takes a symbol's address, leaving nothing for the loader to relocate
 * TW_BELOW_     is a USDT memory operand, whose register meets the constraint TW_BASE_
 * TW_PAGE_      is the largest size of a page
 * TW_ACQUIRE_   keeps later loads after earlier ones, where the processor does not */

#if defined(TRACEWRIGHT_DISABLE) || !defined(__linux__)
#elif defined(__x86_64__) && defined(__LP64__)
#define TW_ADDRESS_(symbol, out) "{lea " symbol "(%%rip), %0|lea %0, [rip + " symbol "]}" : "=r"(out)
#define TW_BELOW_(distance) "-" #distance "({|%%}%0)"
#define TW_NO_RELOCATION_ "R_X86_64_NONE"
#define TW_BASE_ "r"
#define TW_PAGE_ "4096"
#elif defined(__aarch64__) && defined(__LP64__)
#define TW_ADDRESS_(symbol, out) "adrp %0, " symbol "\nadd %0, %0, :lo12:" symbol : "=r"(out)
#define TW_BELOW_(distance) "[%0, -" #distance "]"
#define TW_NO_RELOCATION_ "R_AARCH64_NONE"
#define TW_BASE_ "r"
#define TW_PAGE_ "65536"
#define TW_ACQUIRE_() __asm__ __volatile__("dmb ishld" : : : "memory")
#elif defined(__powerpc64__) && defined(__LITTLE_ENDIAN__)
/* Not through r2: a function sets it up only if the compiler sees a need, and never for POWER10. */
#define TW_ADDRESS_(symbol, out) \
    "bcl 20, 31, 770f\n770: mflr %0\naddis %0, %0, (" symbol " - 770b)@ha\n" \
    "addi %0, %0, (" symbol " - 770b)@l" : "=b"(out) : : "lr"
#define TW_BELOW_(distance) "-" #distance "(%0)"
#define TW_NO_RELOCATION_ "R_PPC64_NONE"
#define TW_BASE_ "b" /* As a base, r0 stands for zero. */
#define TW_PAGE_ "65536"
#define TW_ACQUIRE_() __asm__ __volatile__("lwsync" : : : "memory")
#elif defined(__arm__) && defined(__ARMEL__)
/* pc is two instructions ahead in ARM and in Thumb code, which a function's `target` attribute may
 * choose between without telling the preprocessor. */
#define TW_ADD_PC_ "\n770: add %0, pc\nnop\n771:"
#if __ARM_ARCH >= 7
#define TW_ADDRESS_(symbol, out) \
    "movw %0, #:lower16:(" symbol " - 771f)\nmovt %0, #:upper16:(" symbol " - 771f)" TW_ADD_PC_ \
    : "=r"(out)
#define TW_ACQUIRE_() __asm__ __volatile__("dmb ish" : : : "memory")
#else
#define TW_ADDRESS_(symbol, out) \
    "ldr %0, 772f\nb 770f\n.balign 4\n772: .4byte " symbol " - 771f" TW_ADD_PC_ : "=l"(out)
#define TW_ACQUIRE_() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#endif
#define TW_BELOW_(distance) "[%0, #-" #distance "]"
#define TW_NO_RELOCATION_ "R_ARM_NONE"
#define TW_BASE_ "r"
#define TW_PAGE_ "4096"
#undef TW_ASM_ /* The compiler places literal pools by its estimate of the code's size. */
#define TW_ASM_ __asm__
#endif

/* ---- Values ---- */

TW_INLINE_ uint64_t tw_f32_(float tw_number) {
    uint32_t tw_bits;
    __builtin_memcpy(&tw_bits, &tw_number, sizeof tw_bits);
    return tw_bits;
}

TW_INLINE_ uint64_t tw_f64_(double tw_number) {
    uint64_t tw_bits;
    __builtin_memcpy(&tw_bits, &tw_number, sizeof tw_bits);
    return tw_bits;
}

TW_INLINE_ uint64_t tw_str_(const char *tw_text) { return TW_POINTER_(uintptr_t, tw_text); }

#define TW_SIZED_(function, element) \
    TW_INLINE_ struct tw_value function(const element *tw_start, size_t tw_length) { \
        struct tw_value tw_sized = {TW_POINTER_(uintptr_t, tw_start), tw_length}; \
        return tw_sized; \
    }
TW_SIZED_(tw_text_, char)
TW_SIZED_(tw_bytes_, void)
TW_SIZED_(tw_array_I8_, int8_t)
TW_SIZED_(tw_array_I16_, int16_t)
TW_SIZED_(tw_array_I32_, int32_t)
TW_SIZED_(tw_array_I64_, int64_t)
TW_SIZED_(tw_array_U8_, uint8_t)
TW_SIZED_(tw_array_U16_, uint16_t)
TW_SIZED_(tw_array_U32_, uint32_t)
TW_SIZED_(tw_array_U64_, uint64_t)
TW_SIZED_(tw_array_X8_, uint8_t)
TW_SIZED_(tw_array_X16_, uint16_t)
TW_SIZED_(tw_array_X32_, uint32_t)
TW_SIZED_(tw_array_X64_, uint64_t)
TW_SIZED_(tw_array_F32_, float)
TW_SIZED_(tw_array_F64_, double)
TW_SIZED_(tw_array_BOOL_, tw_bool_)

#define TW_I8S_ "i8s"
#define TW_I16S_ "i16s"
#define TW_I32S_ "i32s"
#define TW_I64S_ "i64s"
#define TW_U8S_ "u8s"
#define TW_U16S_ "u16s"
#define TW_U32S_ "u32s"
#define TW_U64S_ "u64s"
#define TW_X8S_ "x8s"
#define TW_X16S_ "x16s"
#define TW_X32S_ "x32s"
#define TW_X64S_ "x64s"
#define TW_F32S_ "f32s"
#define TW_F64S_ "f64s"
#define TW_BOOLS_ "bools"

#define TW_LEVEL_EMERG_ "EMERG"
#define TW_LEVEL_ALERT_ "ALERT"
#define TW_LEVEL_CRIT_ "CRIT"
#define TW_LEVEL_ERROR_ "ERROR"
#define TW_LEVEL_WARNING_ "WARNING"
#define TW_LEVEL_NOTICE_ "NOTICE"
#define TW_LEVEL_INFO_ "INFO"
#define TW_LEVEL_DEBUG_ "DEBUG"

/* ---- Lists ---- */

#define TW_JOIN_(a, b) TW_JOIN_NOW_(a, b)
#define TW_JOIN_NOW_(a, b) a##b
#define TW_TEXT_(word) #word
#define TW_FIRST_TEXT_(first, ...) TW_TEXT_(first)
#define TW_OPEN_(...) __VA_ARGS__
#define TW_RESCAN_(...) __VA_ARGS__
#define TW_NOTHING_()

/* The number of arguments after the first. ISO C lets no `...` be empty, hence each `~`. */
#define TW_COUNT_(...) \
    TW_PICK_(__VA_ARGS__, 32, 31, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, \
             14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0, ~)
#define TW_PICK_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z, \
                 A, B, C, D, E, F, G, count, ...) count

/* Gives `m(key, bits, length, x)` for each `x` after the first. `bits` and `length` say how many
 * bytes before the end of an array of `tw_value` that item's two words are. */
#define TW_EACH_(m, key, ...) TW_EACH_OF_(TW_COUNT_(__VA_ARGS__), m, key, __VA_ARGS__, ~)
#define TW_EACH_OF_(count, m, key, first, ...) TW_JOIN_(TW_E, TW_JOIN_(count, _))(m, key, __VA_ARGS__)
#define TW_E0_(m, k, ...)
#define TW_E1_(m, k, x, ...) m(k, 16, 8, x) TW_E0_(m, k, __VA_ARGS__)
#define TW_E2_(m, k, x, ...) m(k, 32, 24, x) TW_E1_(m, k, __VA_ARGS__)
#define TW_E3_(m, k, x, ...) m(k, 48, 40, x) TW_E2_(m, k, __VA_ARGS__)
#define TW_E4_(m, k, x, ...) m(k, 64, 56, x) TW_E3_(m, k, __VA_ARGS__)
#define TW_E5_(m, k, x, ...) m(k, 80, 72, x) TW_E4_(m, k, __VA_ARGS__)
#define TW_E6_(m, k, x, ...) m(k, 96, 88, x) TW_E5_(m, k, __VA_ARGS__)
#define TW_E7_(m, k, x, ...) m(k, 112, 104, x) TW_E6_(m, k, __VA_ARGS__)
#define TW_E8_(m, k, x, ...) m(k, 128, 120, x) TW_E7_(m, k, __VA_ARGS__)
#define TW_E9_(m, k, x, ...) m(k, 144, 136, x) TW_E8_(m, k, __VA_ARGS__)
#define TW_E10_(m, k, x, ...) m(k, 160, 152, x) TW_E9_(m, k, __VA_ARGS__)
#define TW_E11_(m, k, x, ...) m(k, 176, 168, x) TW_E10_(m, k, __VA_ARGS__)
#define TW_E12_(m, k, x, ...) m(k, 192, 184, x) TW_E11_(m, k, __VA_ARGS__)
#define TW_E13_(m, k, x, ...) m(k, 208, 200, x) TW_E12_(m, k, __VA_ARGS__)
#define TW_E14_(m, k, x, ...) m(k, 224, 216, x) TW_E13_(m, k, __VA_ARGS__)
#define TW_E15_(m, k, x, ...) m(k, 240, 232, x) TW_E14_(m, k, __VA_ARGS__)
#define TW_E16_(m, k, x, ...) m(k, 256, 248, x) TW_E15_(m, k, __VA_ARGS__)
#define TW_E17_(m, k, x, ...) m(k, 272, 264, x) TW_E16_(m, k, __VA_ARGS__)
#define TW_E18_(m, k, x, ...) m(k, 288, 280, x) TW_E17_(m, k, __VA_ARGS__)
#define TW_E19_(m, k, x, ...) m(k, 304, 296, x) TW_E18_(m, k, __VA_ARGS__)
#define TW_E20_(m, k, x, ...) m(k, 320, 312, x) TW_E19_(m, k, __VA_ARGS__)
#define TW_E21_(m, k, x, ...) m(k, 336, 328, x) TW_E20_(m, k, __VA_ARGS__)
#define TW_E22_(m, k, x, ...) m(k, 352, 344, x) TW_E21_(m, k, __VA_ARGS__)
#define TW_E23_(m, k, x, ...) m(k, 368, 360, x) TW_E22_(m, k, __VA_ARGS__)
#define TW_E24_(m, k, x, ...) m(k, 384, 376, x) TW_E23_(m, k, __VA_ARGS__)
#define TW_E25_(m, k, x, ...) m(k, 400, 392, x) TW_E24_(m, k, __VA_ARGS__)
#define TW_E26_(m, k, x, ...) m(k, 416, 408, x) TW_E25_(m, k, __VA_ARGS__)
#define TW_E27_(m, k, x, ...) m(k, 432, 424, x) TW_E26_(m, k, __VA_ARGS__)
#define TW_E28_(m, k, x, ...) m(k, 448, 440, x) TW_E27_(m, k, __VA_ARGS__)
#define TW_E29_(m, k, x, ...) m(k, 464, 456, x) TW_E28_(m, k, __VA_ARGS__)
#define TW_E30_(m, k, x, ...) m(k, 480, 472, x) TW_E29_(m, k, __VA_ARGS__)
#define TW_E31_(m, k, x, ...) m(k, 496, 488, x) TW_E30_(m, k, __VA_ARGS__)
#define TW_E32_(m, k, x, ...) m(k, 512, 504, x) TW_E31_(m, k, __VA_ARGS__)

/* ---- A field is (kind, type, name, value, enumerators). Each pass takes what it needs. ---- */

#define TW_APPLY_(m, ...) m(__VA_ARGS__)

#define TW_DESCRIBE_(key, bits, length, field) TW_APPLY_(TW_DESCRIBE_AS_, key, TW_OPEN_ field)
#define TW_DESCRIBE_AS_(key, kind, type, name, ...) "." TW_TYPE_##kind(type, key name) "." name
#define TW_TYPE_PLAIN_(type, key) type
#define TW_TYPE_SIGNED_(type, key) type
#define TW_TYPE_SIZED_(type, key) type
#define TW_TYPE_ENUM_(type, key) key

#define TW_STORE_(count, bits, length, field) \
    TW_APPLY_(TW_STORE_AS_, tw_values_[count - bits / 16], TW_OPEN_ field)
#define TW_STORE_AS_(slot, kind, type, name, value, ...) (void)(slot TW_PART_##kind = value),
#define TW_PART_PLAIN_ .bits
#define TW_PART_SIGNED_ .bits
#define TW_PART_SIZED_
#define TW_PART_ENUM_ .bits

#define TW_OPERAND_(key, bits, length, field) \
    TW_APPLY_(TW_OPERAND_AS_, bits, length, TW_OPEN_ field)
#define TW_OPERAND_AS_(bits, length, kind, ...) \
    ".ascii \"" TW_OPERAND_##kind(bits, length) "\"\n.if " #bits " > 16\n.ascii \" \"\n.endif\n"
#define TW_OPERAND_PLAIN_(bits, length) "8@" TW_BELOW_(bits)
#define TW_OPERAND_SIGNED_(bits, length) "-8@" TW_BELOW_(bits)
#define TW_OPERAND_SIZED_(bits, length) "8@" TW_BELOW_(bits) " 8@" TW_BELOW_(length)
#define TW_OPERAND_ENUM_(bits, length) "-8@" TW_BELOW_(bits)

#define TW_LABEL_(key, bits, length, field) TW_APPLY_(TW_LABEL_AS_, key, TW_OPEN_ field)
#define TW_LABEL_AS_(key, kind, type, name, value, list) TW_LABEL_##kind(key name, list)
#define TW_LABEL_PLAIN_(key, list)
#define TW_LABEL_SIGNED_(key, list)
#define TW_LABEL_SIZED_(key, list)
/* A macro cannot expand inside itself, so this loop waits for TW_RESCAN_. */
#define TW_LABEL_ENUM_(key, list) TW_LABEL_LATER_ TW_NOTHING_()(key, TW_OPEN_ list)
#define TW_LABEL_LATER_(key, ...) TW_EACH_(TW_ENUMERATOR_, key, ~, __VA_ARGS__)

#ifdef TW_ADDRESS_

/* ---- Assembly ---- */

#define TW_NOTE_(section, owner, type, contents) \
    ".pushsection " section ", %%note\n.balign 4\n" \
    ".4byte 774f - 773f, 776f - 775f, " type "\n773: .asciz \"" owner "\"\n774: .balign 4\n" \
    "775: " contents "\n776: .balign 4\n.popsection\n"

/* In no group, so that --gc-sections keeps it. */
#define TW_OWN_NOTE_(type, contents) TW_NOTE_(".note.tracewright, \"a\"", "tracewright", type, contents)

/* One to a module, and hidden from all others. A `static` in an inline function would be a unique
 * symbol, which the loader binds to the first module that has it. */
#define TW_SHARED_(symbol, section, group, align, size) \
    ".pushsection " section ", %%progbits, " group ", comdat\n.weak " symbol "\n.hidden " symbol \
    "\n.balign " align "\n778:\n" symbol ": .zero " size "\n.size " symbol ", " size "\n"

/* .probes starts a page. lld would have it share a page of the file with RELRO, and the kernel
 * would then raise semaphores in the wrong one of the two mappings. */
#define TW_DEFINE_SITE_(signature) \
    ".ifndef tracewright.page\n" \
    TW_SHARED_("tracewright.page", ".probes, \"awG\"", "tracewright.page", TW_PAGE_, "8") \
    ".popsection\n.endif\n.ifndef tracewright." signature "\n" \
    TW_SHARED_("tracewright." signature, ".probes, \"awG\"", "tracewright." signature, "8", "48") \
    ".reloc 778b, " TW_NO_RELOCATION_ ", tracewright.page\n.popsection\n" \
    TW_OWN_NOTE_("1", ".4byte tracewright." signature " - .\n.asciz \"" signature "\"") ".endif\n"

/* Debuggers need the section .stapsdt.base. The empty relocation saves it from --gc-sections.
 * gold fails if it collects code that a note names; it alone keeps what an exception table names. */
#define TW_USDT_(signature, provider, name, operands) \
    ".ifndef _.stapsdt.base\n" \
    TW_SHARED_("_.stapsdt.base", ".stapsdt.base, \"aG\"", ".stapsdt.base", "1", "1") \
    ".popsection\n.endif\n777: nop\n.reloc 777b, " TW_NO_RELOCATION_ ", _.stapsdt.base\n" \
    ".pushsection .gcc_except_table.probed, \"a?\", %%progbits\n" \
    ".balign 4\n.4byte 777b - .\n.popsection\n" \
    TW_NOTE_(".note.stapsdt, \"?\"", "stapsdt", "3", \
             ".dc.a 777b, _.stapsdt.base, tracewright." signature " + " \
             TW_FIRST_TEXT_(__SIZEOF_POINTER__, ~) "\n.asciz \"" provider "\", \"" name "\"\n" \
             operands ".byte 0")

/* In halves, since gcc prints no wider constant. */
#define TW_ENUMERATOR_(key, bits, length, label) \
    TW_ASM_ __volatile__( \
        TW_OWN_NOTE_("2", ".8byte ((%c0) << 32) + ((%c1) & 0xffffffff)\n" \
                          ".asciz \"" key "." #label "\"") \
        : : "n"(TW_CAST_(int32_t, TW_CAST_(int64_t, label) >> 32)), "n"(TW_CAST_(int32_t, label)));

/* ---- Tracepoints ---- */

TW_INLINE_ tw_bool_ tw_is_on_(const volatile struct tw_site *tw_at) {
#if defined(__x86_64__) && defined(__LP64__) && defined(__GCC_ASM_FLAG_OUTPUTS__)
    /* Compilers spend three instructions on a volatile load and its test. This one fuses with the
     * branch, as it would not with a constant. */
    tw_bool_ tw_on;
    __asm__ __volatile__("{cmp %w3, 8(%1,%2)|cmp [%1+%2+8], %w3}"
                         : "=@ccne"(tw_on)
                         : "r"(tw_at), "r"(tw_at->shift), "r"(0));
    return tw_on;
#else
    uintptr_t tw_switch = TW_POINTER_(uintptr_t, tw_at) + TW_CAST_(uintptr_t, tw_at->shift);
    return *TW_POINTER_(const volatile uint16_t *, tw_switch + sizeof tw_at->shift) != 0;
#endif
}

TW_INLINE_ TW_CALLS_AGENT_ uint64_t tw_emit_(struct tw_site *tw_at, const struct tw_value *tw_all) {
#ifdef TW_ACQUIRE_
    /* One barrier orders the agent's loads after both the switch and `emit`. A null may have been
     * read ahead of the switch, so it is read again. */
    __typeof__(tw_at->emit) tw_call = __atomic_load_n(&tw_at->emit, __ATOMIC_RELAXED);
    TW_ACQUIRE_();
    if (__builtin_expect(!tw_call, 0)) tw_call = __atomic_load_n(&tw_at->emit, __ATOMIC_ACQUIRE);
#else
    uint64_t (*tw_call)(struct tw_site *, const struct tw_value *) = tw_at->emit;
#endif
    return __builtin_expect(!tw_call, 0) ? 0 : tw_call(tw_at, tw_all);
}

/* The stores and the call are one full expression, so that temporaries outlive the call. */
#define TW_FIRE_(signature, key, provider, finish, ...) \
    do { \
        struct tw_site *tw_site_; \
        TW_ASM_(TW_DEFINE_SITE_(signature) TW_ADDRESS_("tracewright." signature, tw_site_)); \
        if (__builtin_expect(tw_is_on_(tw_site_), 0)) { \
            struct tw_value tw_values_[TW_COUNT_(__VA_ARGS__) + 1]; \
            TW_EACH_(TW_STORE_, TW_COUNT_(__VA_ARGS__), __VA_ARGS__) __extension__({ \
                TW_RESCAN_(TW_EACH_(TW_LABEL_, key, __VA_ARGS__)) \
                TW_ASM_ __volatile__( \
                    TW_USDT_(signature, provider, TW_FIRST_TEXT_(__VA_ARGS__, ~), \
                             TW_EACH_(TW_OPERAND_, ~, __VA_ARGS__)) \
                    : : TW_BASE_(tw_values_ + TW_COUNT_(__VA_ARGS__)) : "memory"); \
                finish; \
            }); \
        } \
    } while (0)

#define TW_KEYED_(start, key, provider, finish, ...) \
    TW_FIRE_(start "." provider "." TW_FIRST_TEXT_(__VA_ARGS__, ~) \
             TW_EACH_(TW_DESCRIBE_, key, __VA_ARGS__), key, provider, finish, __VA_ARGS__)
#define TW_SITE_(start, provider, finish, ...) \
    TW_KEYED_(start, "enum_" #provider "__" TW_FIRST_TEXT_(__VA_ARGS__, ~) "__", #provider, \
              finish, __VA_ARGS__)

#define TW_EVENT_(level, provider, ...) \
    TW_SITE_("event." level, provider, (void)tw_emit_(tw_site_, tw_values_), __VA_ARGS__)
#define TW_SPAN_(scope, level, provider, ...) \
    TW_SCOPE_(scope); \
    TW_SITE_("span." level, provider, tw_enter_(&scope, tw_site_, tw_values_), __VA_ARGS__)

struct tw_span_ {
    struct tw_site *site;
    uint64_t token;
    int exceptions; /* in flight on entry, as when a destructor runs during unwinding */
};

#if defined(__cplusplus) && defined(__cpp_exceptions)
/* std::uncaught_exceptions, which the runtime has although C++11 does not declare it. */
extern "C++" int tw_exceptions_() noexcept __asm__("_ZSt19uncaught_exceptionsv");
#else
#define tw_exceptions_() 0
#endif

TW_INLINE_ void tw_enter_(struct tw_span_ *tw_span, struct tw_site *tw_at,
                          const struct tw_value *tw_all) {
    tw_span->site = tw_at;
    tw_span->exceptions = tw_exceptions_();
    tw_span->token = tw_emit_(tw_at, tw_all);
}

TW_INLINE_ TW_CALLS_AGENT_ void tw_leave_(struct tw_span_ *tw_span) {
    if (__builtin_expect(tw_span->token != 0, 0))
        tw_span->site->leave(tw_span->site, tw_span->token, tw_exceptions_() > tw_span->exceptions);
}

#ifdef __cplusplus
struct tw_guard_ : tw_span_ {
    TW_ALWAYS_ tw_guard_() noexcept : tw_span_() {}
    TW_ALWAYS_ ~tw_guard_() { tw_leave_(this); }
    tw_guard_(const tw_guard_ &) = delete;
    tw_guard_ &operator=(const tw_guard_ &) = delete;
};
#define TW_SCOPE_(scope) tw_guard_ scope
#else
#define TW_SCOPE_(scope) struct tw_span_ scope __attribute__((__cleanup__(tw_leave_))) = {0, 0, 0}
#endif

#else /* Compiled away. The arguments are still checked, and count as used. */

#define TW_EVENT_(level, provider, ...) \
    do { \
        if ((0)) { \
            struct tw_value tw_values_[TW_COUNT_(__VA_ARGS__) + 1]; \
            TW_EACH_(TW_STORE_, TW_COUNT_(__VA_ARGS__), __VA_ARGS__)(void) tw_values_; \
            (void)sizeof("" level); \
        } \
    } while (0)
#define TW_SPAN_(scope, ...) TW_EVENT_(__VA_ARGS__)

#endif
#endif

/* ---- Static programs, which have no loader to bring the agent in ---- */

#if defined(TRACEWRIGHT_STATIC) && defined(TW_ADDRESS_) && !defined(TW_HAS_START_)
#define TW_HAS_START_

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __LP64__
#define TW_ELF_(type) Elf64_##type
#else
#define TW_ELF_(type) Elf32_##type
#endif

#ifdef __cplusplus
extern "C" char **environ;
#define TW_NULL_ nullptr
#else
extern char **environ;
#define TW_NULL_ NULL
#endif

static int tw_has_interpreter_(void) {
    const TW_ELF_(Phdr) *tw_segments = TW_POINTER_(const TW_ELF_(Phdr) *, getauxval(AT_PHDR));
    for (unsigned long tw_left = getauxval(AT_PHNUM); tw_left > 0; tw_left--)
        if (tw_segments[tw_left - 1].p_type == PT_INTERP) return 1;
    return 0;
}

static TW_CALLS_AGENT_ void tw_load_agent_(const char *tw_path) {
    typedef void (*tw_entry)(void *, char **, void *);
    static __thread char tw_block[512] __attribute__((__aligned__(16)));
    int tw_file = open(tw_path, O_RDONLY);
    if (tw_file < 0) return;
    off_t tw_end = lseek(tw_file, 0, SEEK_END);
    size_t tw_size = tw_end < 0 ? 0 : TW_CAST_(size_t, tw_end);
    void *tw_image = mmap(TW_NULL_, tw_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, tw_file, 0);
    close(tw_file);
    if (tw_image == MAP_FAILED) return;
    const TW_ELF_(Ehdr) *tw_header = TW_POINTER_(const TW_ELF_(Ehdr) *, tw_image);
    if (tw_size < sizeof *tw_header || __builtin_memcmp(tw_image, ELFMAG, SELFMAG) != 0 ||
        tw_header->e_entry == 0 || tw_header->e_entry >= tw_size) {
        munmap(tw_image, tw_size);
        return;
    }
    uintptr_t tw_address = TW_POINTER_(uintptr_t, tw_image) + tw_header->e_entry;
    TW_POINTER_(tw_entry, tw_address)(tw_image, environ, tw_block);
}

static void tw_start_(void) {
    int tw_errno = errno;
    const char *tw_path = getenv("TRACEWRIGHT_AGENT");
    if (tw_path && !getauxval(AT_SECURE) && !tw_has_interpreter_()) tw_load_agent_(tw_path);
    errno = tw_errno;
}

/* Ahead of every priority that a program may give a constructor. */
static void (*tw_first_constructor_)(void)
    __attribute__((__used__, __section__(".init_array.00001"))) = tw_start_;

#endif
