/* One event for USDT tools to read. It prints how often its arguments were evaluated. */
#include <stdio.h>
#include <tracewright.h>

enum state { LOST = -5, PAID = 3 };

void never_called(void) { TW_EVENT(shop, unreachable); }

__attribute__((noinline)) static void order(enum state state, int *evaluations) {
    /* On the stack, since bpftrace cannot read a page that has not been touched. */
    char item[] = "teapot", note[] = "hot";
    TW_SPAN_AT(WARNING, shop, checkout);
    TW_EVENT(shop, order, TW_I32(id, -7 * ++*evaluations), TW_STRN(item, item, 3),
             TW_STR(note, note), TW_ENUM(state, state, LOST, PAID));
}

int main(void) {
    int evaluations = 0;
    order(PAID, &evaluations);
    printf("%d evaluations\n", evaluations);
    return 0;
}
