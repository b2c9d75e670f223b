/* 300 ms in `heavy`, 100 ms in the inlined `light`, 200 ms on a thread and 100 ms in a child. */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

FRAME static void heavy(void)
{
    BURN(300); /* the hot line */
}

static inline __attribute__((always_inline)) void light(void) { BURN(100); }

FRAME static void outer(void)
{
    heavy();
    light();
}

FRAME static void *helper(void *unused)
{
    pthread_setname_np(pthread_self(), "helper");
    BURN(200);
    return unused;
}

FRAME static void in_child(void) { BURN(100); }

int main(void)
{
    pthread_t thread;
    outer();
    pthread_create(&thread, 0, helper, 0);
    pthread_join(thread, 0);
    if (fork() == 0) {
        in_child();
        _exit(0);
    }
    wait(0);
    return 0;
}
