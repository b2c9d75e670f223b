// The hook of tokio's functions, whose logic is in `hooks/tasks.rs`. None of them takes a float, so only the
// registers of other arguments have to be kept.

    // The hook of allocators jumps here, with the address at which the stub resumes above the saved rax.
    .globl tracewright_task
    .hidden tracewright_task
    .type tracewright_task, @function
tracewright_task:
    .cfi_startproc
    .cfi_def_cfa_offset 152
    mov rax, [rsp + 8]
    add rsp, 144
    .cfi_def_cfa_offset 8
    hook_push rax, rdi, rsi, rdx, rcx, r8, r9
    mov esi, [rax - {resume_offset}]
    call {enter_task}
    hook_pop r9, r8, rcx, rdx, rsi, rdi, r11
    add r11, {step_back_size}
    test al, al
    jnz .Ltask_poll
    jmp r11
.Ltask_poll:
    // The push aligns the stack.
    hook_push rax
    call r11
    hook_pop rax
    jmp {leave_task}
    .cfi_endproc
