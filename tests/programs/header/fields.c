/* Every macro of the header, as C and as C++. */
#include "mock_agent.h"
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <tracewright.h>

#define PROVIDER kinds

enum state { BROKEN = -1, IDLE, RUNNING = 70000 };

static int evaluations;
static int next(void) { return ++evaluations; }

static void fire(enum state state, const char *nothing) {
    static const int32_t numbers[] = {1, -2};
    static const bool flags[] = {true, false};
    TW_SPAN_AT(DEBUG, PROVIDER, outer, TW_I32(turn, next()));
    TW_SPAN(kinds, inner);
    TW_EVENT(kinds, bare);
    TW_EVENT(kinds, integers, TW_I8(a, 255), TW_I16(b, -2), TW_I32(errno, -3), TW_I64(d, -4),
             TW_U8(e, -1), TW_U16(f, -1), TW_U32(g, -1), TW_U64(h, -1), TW_X8(i, 0x1ab),
             TW_X16(j, 10), TW_X32(k, 11), TW_X64(l, 12), TW_HEX(m, 13), TW_BOOL(n, 256),
             TW_PTR(o, nothing), TW_I32(turn, next()));
    TW_EVENT_AT(WARNING, kinds, floats, TW_F32(a, 1.5), TW_F64(b, -2));
    TW_EVENT(kinds, pointed, TW_STR(a, "tea"), TW_STR(b, nothing), TW_STRN(c, "teapot", 4),
             TW_BYTES(d, "\1\2", 2), TW_ARRAY(e, I32, numbers, 2), TW_ARRAY(f, BOOL, flags, 2));
    if (state == IDLE)
        TW_EVENT(kinds, idle);
    else
        TW_EVENT(kinds, named, TW_ENUM(state, state, BROKEN, IDLE, RUNNING));
}

int main(int count, char **words) {
    fire(BROKEN, words[count]);
    mock_switch(1);
    fire(BROKEN, words[count]);
    mock_switch(0);
    fire(IDLE, words[count]);
    printf("%d evaluations\n", evaluations);
    return 0;
}
