/* `main` spins under an unwind rule whose expression jumps back to itself for ever. */
        .text
        .globl main
        .type main, @function
main:
        .cfi_startproc
        .cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff   /* DW_CFA_def_cfa_expression: DW_OP_skip -3 */
        mov $300000000, %eax
1:      dec %eax
        jnz 1b
        ret
        .cfi_endproc
        .size main, . - main

        .section .note.GNU-stack, "", @progbits
