/* Two threads deadlock, one spins, one waits in epoll, and as many as its argument says are idle. It
 * says "ready", and when its standard input ends, how often epoll_wait has failed. */
#define _GNU_SOURCE
#include "burn.h"
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;
static volatile int failures;

FRAME static void cross(pthread_mutex_t *first, pthread_mutex_t *second)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(second);
}

FRAME static void *east(void *unused)
{
    cross(&left, &right);
    return unused;
}

FRAME static void *west(void *unused)
{
    cross(&right, &left);
    return unused;
}

FRAME static void *spin(void *unused)
{
    while (failures >= 0) {
    }
    return unused;
}

FRAME static void *listen_for_nothing(void *unused)
{
    struct epoll_event event;
    for (int epoll = epoll_create1(0); epoll >= 0; failures = failures + 1)
        epoll_wait(epoll, &event, 1, -1);
    return unused;
}

FRAME static void *idle(void *unused)
{
    pause();
    return unused;
}

static void start(void *(*function)(void *), const char *name)
{
    pthread_t thread;
    pthread_create(&thread, 0, function, 0);
    pthread_setname_np(thread, name);
}

int main(int count, char **arguments)
{
    pthread_barrier_init(&both, 0, 2);
    start(east, "east");
    start(west, "west");
    start(spin, "spin");
    start(listen_for_nothing, "listener");
    for (int more = count > 1 ? atoi(arguments[1]) : 0; more > 0; more--)
        start(idle, "idle");
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
    }
    printf("%d failures\n", failures);
    return 0;
}
