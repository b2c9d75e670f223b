/* To relocate this word, the loader has to call the agent's IFUNC resolver. It does so when it has
   relocated the agent, and before it runs any constructor. Weak, since musl has no IFUNCs. */
        .weak tracewright_early_start
        .data
        .balign 8
        .dc.a tracewright_early_start

        .section .note.GNU-stack, "", %progbits
