/* Machine code that makes a frame, links it to its caller's, and calls its argument. */
#if defined(__x86_64__)
/* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#elif defined(__aarch64__)
/* stp x29, x30, [sp, -16]!; mov x29, sp; blr x0; ldp x29, x30, [sp], 16; ret */
static const unsigned code[] = {0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#elif defined(__powerpc64__)
/* mflr 0; std 0, 16(1); stdu 1, -32(1); mr 12, 3; mtctr 12; bctrl;
 * addi 1, 1, 32; ld 0, 16(1); mtlr 0; blr */
static const unsigned code[] = {0x7c0802a6, 0xf8010010, 0xf821ffe1, 0x7c6c1b78, 0x7d8903a6,
                                0x4e800421, 0x38210020, 0xe8010010, 0x7c0803a6, 0x4e800020};
#elif defined(__arm__)
/* push {fp, lr}; add fp, sp, #4; blx r0; pop {fp, pc} */
static const unsigned code[] = {0xe92d4800, 0xe28db004, 0xe12fff30, 0xe8bd8800};
#endif
