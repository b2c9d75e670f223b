# A label without a size, then a local function that stripping makes nameless.
    .text
    .globl label
label:
    nop
    ret
private:
    .cfi_startproc
    nop
    ret
    .cfi_endproc
    .type private, @function
    .size private, 2

    .globl sized
sized:
    nop
inside:
    ret
    .type sized, @function
    .size sized, 2
    .skip 8
