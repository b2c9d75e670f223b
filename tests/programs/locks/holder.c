/* One thread holds a lock for 10 ms at a time, and three hold it briefly. It prints how often each
 * side took it, and how long all of them waited. The argument is the kind of lock. */
#define _GNU_SOURCE
#include "clock.h"
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <threads.h>

#define TURNS 30

struct {
    long before;
    struct {
        pthread_mutex_t mutex;
        pthread_rwlock_t rwlock;
        pthread_spinlock_t spin;
        sem_t semaphore;
        mtx_t c11;
    } shelves[3];
} shop;
#define LOCK(member) (&shop.shelves[2].member)

static atomic_llong waited, brief_turns;
static atomic_int is_over;
static struct timespec far_off;

static int timed_lock(pthread_mutex_t *mutex) { return pthread_mutex_timedlock(mutex, &far_off); }

/* Each ends with a jump to its unlock, and is called through a pointer. */
#define HOLD(name, lock, unlock, member, work)         \
    __attribute__((noipa)) static void name(void)      \
    {                                                  \
        long long start = now();                       \
        lock(LOCK(member));                            \
        waited += now() - start;                       \
        work;                                          \
        unlock(LOCK(member));                          \
    }
#define KIND(name, long_lock, brief_lock, unlock, member)            \
    HOLD(hold_long_##name, long_lock, unlock, member, nap(10000))    \
    HOLD(hold_briefly_##name, brief_lock, unlock, member, brief_turns++)

KIND(mutex, pthread_mutex_lock, pthread_mutex_lock, pthread_mutex_unlock, mutex)
KIND(timed, timed_lock, timed_lock, pthread_mutex_unlock, mutex)
KIND(writer, pthread_rwlock_wrlock, pthread_rwlock_rdlock, pthread_rwlock_unlock, rwlock)
KIND(reader, pthread_rwlock_rdlock, pthread_rwlock_wrlock, pthread_rwlock_unlock, rwlock)
KIND(spin, pthread_spin_lock, pthread_spin_lock, pthread_spin_unlock, spin)
KIND(semaphore, sem_wait, sem_wait, sem_post, semaphore)
KIND(c11, mtx_lock, mtx_lock, mtx_unlock, c11)

static void hold_long_recursive(void)
{
    pthread_mutex_lock(LOCK(mutex));
    hold_long_mutex();
    pthread_mutex_unlock(LOCK(mutex));
    __asm__ volatile("");
}

#define ROW(name, functions) {#name, hold_long_##functions, hold_briefly_##functions}
static const struct {
    const char *name;
    void (*hold_long)(void), (*hold_briefly)(void);
} kinds[] = {ROW(mutex, mutex),   ROW(robust, mutex), ROW(inheriting, mutex),
             ROW(timed, timed),   ROW(writer, writer), ROW(reader, reader),
             ROW(spin, spin),     ROW(c11, c11),      ROW(semaphore, semaphore),
             {"recursive", hold_long_recursive, hold_briefly_mutex}},
  *kind = kinds;

static void *visitor(void *unused)
{
    while (!is_over) {
        kind->hold_briefly();
        nap(1000);
    }
    return unused;
}

int main(int argc, char **argv)
{
    while (strcmp(kind->name, argv[argc - 1]))
        kind++;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (!strcmp(kind->name, "robust"))
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    if (!strcmp(kind->name, "inheriting"))
        pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    if (!strcmp(kind->name, "recursive"))
        pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(LOCK(mutex), &attributes);
    pthread_spin_init(LOCK(spin), 0);
    sem_init(LOCK(semaphore), 0, 1);
    mtx_init(LOCK(c11), mtx_plain);
    in_milliseconds(600000, &far_off);

    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], 0, visitor, 0);
    for (int i = 0; i < TURNS; i++) {
        kind->hold_long();
        nap(2000);
    }
    is_over = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], 0);
    printf("%d %lld %lld\n", TURNS, brief_turns, waited);
    return 0;
}
