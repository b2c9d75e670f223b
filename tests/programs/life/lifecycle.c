/* Seven events, from the earliest constructor to the latest destructor. */
#include <stdlib.h>
#include <tracewright.h>

#define HIT(number, place) TW_EVENT(life, hit, TW_I32(n, number), TW_STR(from, place))

__attribute__((constructor(101))) static void first(void) { HIT(1, "constructor 101"); }
__attribute__((constructor(1000))) static void second(void) { HIT(2, "constructor 1000"); }
__attribute__((constructor)) static void third(void) { HIT(3, "constructor"); }
static void on_exit_called(void) { HIT(5, "atexit"); }
__attribute__((destructor)) static void sixth(void) { HIT(6, "destructor"); }
__attribute__((destructor(101))) static void last(void) { HIT(7, "destructor 101"); }

int main(void)
{
    atexit(on_exit_called);
    HIT(4, "main");
    return 0;
}
