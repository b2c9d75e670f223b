/* A hundred orders, under spans of 1 to 100 units of 0.1 ms, with a few events at other levels. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <time.h>
#include <tracewright.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static int evaluated;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

FRAME static void order(int id)
{
    TW_EVENT(shop, order, TW_I32(id, id), TW_STR(item, id % 10 ? "tea" : "teapot"),
             TW_F64(price, id * 1.5), TW_I64(clock, now()));
}

FRAME static void wait_for(int64_t end)
{
    while (now() < end) {
    }
}

FRAME static void checkout(int id)
{
    TW_SPAN(shop, checkout, TW_U64(cart, id));
    wait_for(now() + id * 100000);
    order(id);
}

FRAME static void *clerk(void *unused)
{
    pthread_setname_np(pthread_self(), "clerk");
    order(1000);
    return unused;
}

FRAME int main(void)
{
    pthread_t thread;
    for (int id = 1; id <= 100; id++)
        checkout(id);
    pthread_create(&thread, 0, clerk, 0);
    pthread_join(thread, 0);
    TW_EVENT_AT(ERROR, shop, robbed);
    TW_EVENT_AT(DEBUG, shop, swept, TW_I32(times, ++evaluated));
    TW_EVENT(bank, paid);
    printf("%d\n", evaluated);
    return 0;
}
