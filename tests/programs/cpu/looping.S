/* `main` spins under an unwind rule whose expression jumps back to itself for ever. */
        .text
        .globl main
        .type main, %function
main:
        .cfi_startproc
        .cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff   /* DW_CFA_def_cfa_expression: DW_OP_skip -3 */
#if defined(__x86_64__)
        mov $300000000, %eax
1:      dec %eax
        jnz 1b
        ret
#elif defined(__aarch64__)
        mov w0, 0x12000000
1:      subs w0, w0, 1
        b.ne 1b
        ret
#elif defined(__powerpc64__)
        lis 3, 0x1200
1:      addic. 3, 3, -1
        bne 1b
        blr
#elif defined(__arm__)
        mov r0, #0x12000000
1:      subs r0, r0, #1
        bne 1b
        bx lr
#endif
        .cfi_endproc
        .size main, . - main

        .section .note.GNU-stack, "", %progbits
