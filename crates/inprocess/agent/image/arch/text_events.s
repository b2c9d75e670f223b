// The tracepoints and functions of `tracef` and `tracelog`. The machine defines `text_function`.

// A program may have its own copy of the tracepoint, so the table names it by its symbol.
.macro text_event provider, event, function, v_function, number, named
    .text
    text_function \function, \number, \named
    text_function \v_function, \number, -\named
    .section .rodata
7:  .asciz "\provider"
8:  .asciz "\event"
    .section .data.tracepoints, "aw"
    .balign 8
    .globl lttng_ust_tracepoint_\provider\()___\event
    .type lttng_ust_tracepoint_\provider\()___\event, %object
    .size lttng_ust_tracepoint_\provider\()___\event, 9f - 6f
lttng_ust_tracepoint_\provider\()___\event:
6:  .dc.a 9f - 6b, 7b, 8b, 0, 0, 0, 8b
9:
    .section .data.table, "aw"
    .dc.a lttng_ust_tracepoint_\provider\()___\event
    .text
.endm

.section .data.table, "aw"
.balign 8
.globl tracewright_text_tracepoints
.hidden tracewright_text_tracepoints
tracewright_text_tracepoints:
.macro level name, number
    text_event lttng_ust_tracelog, LTTNG_UST_TRACEPOINT_LOGLEVEL_\name, lttng_ust__tracelog_LTTNG_UST_TRACEPOINT_LOGLEVEL_\name, lttng_ust__vtracelog_LTTNG_UST_TRACEPOINT_LOGLEVEL_\name, \number, 4
.endm
level EMERG, 0
level ALERT, 1
level CRIT, 2
level ERR, 3
level WARNING, 4
level NOTICE, 5
level INFO, 6
level DEBUG_SYSTEM, 7
level DEBUG_PROGRAM, 8
level DEBUG_PROCESS, 9
level DEBUG_MODULE, 10
level DEBUG_UNIT, 11
level DEBUG_FUNCTION, 12
level DEBUG_LINE, 13
level DEBUG, 14
text_event lttng_ust_tracef, event, lttng_ust__tracef, lttng_ust__vtracef, 15, 1
