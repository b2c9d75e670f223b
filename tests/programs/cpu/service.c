/* Says "ready", and then keeps two threads busy until its standard input ends. */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <stdio.h>

FRAME static void *serve(void *unused)
{
    for (;;)
        BURN(10);
    return unused;
}

FRAME static void *brief(void *unused)
{
    BURN(10);
    return unused;
}

FRAME static void *hire(void *unused)
{
    for (pthread_t thread;;) {
        pthread_create(&thread, 0, brief, 0);
        pthread_join(thread, 0);
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, serve, 0);
    pthread_setname_np(thread, "server");
    pthread_create(&thread, 0, hire, 0);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
    }
    puts("done");
    return 0;
}
