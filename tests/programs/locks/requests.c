/* Of 30,000 requests, three are slow: through a lock, a sleep and computation, in that order. */
#include "clock.h"
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>

static pthread_mutex_t table = PTHREAD_MUTEX_INITIALIZER;
static sem_t go, is_held;

__attribute__((noipa)) static void rebuild_table(void)
{
    pthread_mutex_lock(&table);
    sem_post(&is_held);
    nap(400000);
    pthread_mutex_unlock(&table);
}

static void *janitor(void *unused)
{
    sem_wait(&go);
    rebuild_table();
    return unused;
}

static long long cpu_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

__attribute__((noipa)) static void compute(void)
{
    for (long long end = cpu_time() + 300000000; cpu_time() < end;)
        for (volatile int i = 0; i < 100000; i++) {}
}

__attribute__((noipa)) static void doze(void) { nap(300000); }

__attribute__((noipa)) int handle(int request)
{
    pthread_mutex_lock(&table);
    pthread_mutex_unlock(&table);
    if (request == 15000)
        doze();
    if (request == 25000)
        compute();
    return request;
}

int main(void)
{
    pthread_t thread;
    sem_init(&go, 0, 0);
    sem_init(&is_held, 0, 0);
    pthread_create(&thread, 0, janitor, 0);
    for (int request = 0; request < 30000; request++) {
        if (request == 5000) {
            sem_post(&go);
            sem_wait(&is_held);
        }
        handle(request);
    }
    return pthread_join(thread, 0);
}
