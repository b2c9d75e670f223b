// The hook of allocators, whose logic is in `hooks/heap.rs`. These are its paths for a `malloc` or a
// `free` that is not sampled. They keep every register but rax and the flags, which no caller needs.

    // A stub jumps here with rax saved, and in rax the address at which it resumes.
    .balign 64
    .globl tracewright_heap
    .hidden tracewright_heap
    .type tracewright_heap, @function
tracewright_heap:
    .cfi_startproc
    .cfi_personality 0x1b, {allocator_personality}
    .cfi_def_cfa_offset 152
    mov [rsp + 8], rax
    cmp word ptr [rax - {resume_offset}], {malloc}
    jne .Lheap_other
    mov rax, [rip + tracewright_thread@GOTTPOFF]
    cmp qword ptr fs:[rax + {inside}], 0
    jne .Lheap_pass
    mov fs:[rax + {inside}], rsp
    mov [rsp], rcx
    mov ecx, [rip + {heap_generation}]
    cmp fs:[rax + {generation}], ecx
    mov rcx, [rsp]
    jne .Lheap_may_be_sampled
    test rdi, rdi
    jz .Lheap_may_be_sampled
    cmp fs:[rax + {countdown}], rdi
    jbe .Lheap_may_be_sampled
    sub fs:[rax + {countdown}], rdi
    mov rax, [rsp + 8]
    add rax, {step_back_size}
    add rsp, 136
    .cfi_def_cfa_offset 16
    call rax
    mov [rsp], rcx
    mov rcx, [rip + tracewright_thread@GOTTPOFF]
    mov qword ptr fs:[rcx + {inside}], 0
    hook_pop rcx
    ret

    .cfi_def_cfa_offset 152
.Lheap_other:
    cmp word ptr [rax - {resume_offset}], {free}
    jne .Lheap_slow
    cmp byte ptr [rip + {has_sampled_blocks}], 0
    je .Lheap_slow
    imul eax, edi, {sampled_factor}
    shr eax, 32 - {sampled_bits}
    add rax, [rip + {sampled_blocks}]
    cmp byte ptr [rax], 0
    jne .Lheap_slow
.Lheap_pass:
    hook_pop rax
    jmp [rsp]

    .cfi_def_cfa_offset 152
.Lheap_slow:
    mov rax, [rsp + 8]
    mov eax, [rax - {resume_offset}]
    not eax
    test al, {task_mark}
    jz tracewright_task
    hook_slowly {enter_allocator}, "add rsp, 8"
    hook_pop rax
    jmp [rsp]

    .cfi_def_cfa_offset 152
.Lheap_may_be_sampled:
    mov dword ptr fs:[rax + {operation}], {malloc}
    mov fs:[rax + {size}], rdi
    mov rax, [rsp + 8]
    add rax, {step_back_size}
    add rsp, 8
    .cfi_def_cfa_offset 144

    // Calls the function's body, which is in rax, and then handles its return.
    .globl tracewright_heap_call
    .hidden tracewright_heap_call
tracewright_heap_call:
    add rsp, 128
    .cfi_def_cfa_offset 16
    call rax
    sub rsp, 128
    .cfi_def_cfa_offset 144
    hook_push rax
    hook_slowly {leave_allocator}, "add rsp, 8"
    hook_pop rax
    add rsp, 136
    .cfi_def_cfa_offset 8
    ret
    .cfi_endproc
