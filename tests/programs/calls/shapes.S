/* Functions that are hard to hook. Each takes a number and gives that number plus one, unless it
   says otherwise. */
    .intel_syntax noprefix
    .text
.macro begin name
    .globl \name
    .type \name, @function
\name:
    .cfi_startproc
.endm
.macro end name
    .cfi_endproc
    .size \name, . - \name
.endm
.macro far_from_padding
    .rept 50
    inc rax
    .endr
.endm

    .balign 16
begin bare_return /* gives nothing */
    ret
end bare_return

    .balign 16
begin short_before_padding
    lea eax, [rdi + 1]
    ret
end short_before_padding

    .balign 16
begin short_near_padding
    lea eax, [rdi + 1]
    ret
end short_near_padding

begin marked
    endbr64
    lea rax, [rdi + 1]
    ret
end marked

    .balign 16
begin loop_to_start
1:  inc esi
    dec edi
    jns 1b
    mov eax, esi /* starts at 0 */
    ret
end loop_to_start

    .balign 16
begin loop_into_start
    xor eax, eax
1:  inc eax
    dec edi
    jns 1b
    ret
end loop_into_start

    .balign 16
begin counted_loop
    lea ecx, [rdi + 1]
    jrcxz 2f
    xor eax, eax
1:  inc eax
    loop 1b
2:  ret
end counted_loop

    .balign 16
begin branches_first
    test edi, edi
    js 1f
    lea eax, [rdi + 1]
1:  ret
end branches_first

    .balign 16
begin reads_data_first
    cmp byte ptr [rip + one], 1
    sete al
    movzx eax, al
    add eax, edi
    ret
end reads_data_first

    .balign 16
begin calls_first
    push rbx
    .cfi_adjust_cfa_offset 8
    call short_before_padding
    pop rbx
    .cfi_adjust_cfa_offset -8
    ret
end calls_first

    .balign 16
begin calls_pointer_first /* which is in rdx */
    sub rsp, 8
    .cfi_adjust_cfa_offset 8
    call rdx
    add rsp, 8
    .cfi_adjust_cfa_offset -8
    ret
end calls_pointer_first

    .balign 16
begin shares_its_rest
    mov eax, edi
.Lrest:
    add eax, 1
    ret
end shares_its_rest

    .balign 16
begin borrows_a_rest
    lea eax, [rdi]
    nop
    nop
    nop
    jmp .Lrest
end borrows_a_rest

    .balign 16
begin before_the_crowd
    far_from_padding
    ret
end before_the_crowd
begin crowded /* gives nothing */
    ret
end crowded
begin returns_into_start /* calls rdx */
    push rbx
    .cfi_adjust_cfa_offset 8
    call rdx
    pop rbx
    .cfi_adjust_cfa_offset -8
    ret
end returns_into_start
begin after_the_crowd
    far_from_padding
    ret
end after_the_crowd

    .balign 16
begin touches_nothing
    nop
    nop
    nop
    nop
    nop
    ret
end touches_nothing

/* Loads every register, the flags and the red zone from `in`, calls touches_nothing, and stores
   them in `out`. Both are a `struct state`. */
    .balign 16
begin round_trip
    push rbx
    .cfi_adjust_cfa_offset 8
    push rbp
    .cfi_adjust_cfa_offset 8
    mov rbx, rdi
    mov rbp, rsi
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vmovdqu ymm\n, [rbx + 256 + 32 * \n]
    .endr
    fld qword ptr [rbx + 80]
    push [rbx + 72]
    popfq
    .irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
    mov rax, [rbx + 88 + 8 * \n]
    mov [rsp - 8 * \n], rax
    .endr
    .set at, 0
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    mov \register, [rbx + at]
    .set at, at + 8
    .endr
    call touches_nothing
    .set at, 0
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
    mov [rbp + at], \register
    .set at, at + 8
    .endr
    .irp n, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16
    mov rax, [rsp - 8 * \n]
    mov [rbp + 88 + 8 * \n], rax
    .endr
    pushfq
    pop [rbp + 72]
    fstp qword ptr [rbp + 80]
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    vmovdqu [rbp + 256 + 32 * \n], ymm\n
    .endr
    vzeroupper
    pop rbp
    .cfi_adjust_cfa_offset -8
    pop rbx
    .cfi_adjust_cfa_offset -8
    ret
end round_trip

    .data
one:
    .byte 1
    .section .note.GNU-stack, "", @progbits
