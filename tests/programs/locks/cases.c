/* What breaks lock profilers. The argument is the case. Each prints what libc answered. */
#define _GNU_SOURCE
#include "asleep.h"
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OLD_CONDITIONS
__asm__(".symver pthread_cond_init, pthread_cond_init@GLIBC_2.2.5\n"
        ".symver pthread_cond_wait, pthread_cond_wait@GLIBC_2.2.5\n"
        ".symver pthread_cond_signal, pthread_cond_signal@GLIBC_2.2.5\n"
        ".symver pthread_cond_destroy, pthread_cond_destroy@GLIBC_2.2.5");
#endif

#define KEPT __attribute__((noipa))
#define THREAD(name) KEPT static void *name(void *argument)

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t third = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t ready;
static pthread_barrier_t gate;
static sem_t work;
static volatile int stage;

static pthread_t start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    pthread_create(&thread, 0, function, argument);
    return thread;
}

static void reach(int wanted)
{
    while (stage < wanted)
        nap(1000);
}

THREAD(consumer)
{
    pthread_mutex_lock(&first);
    for (stage = 1; stage < 2;)
        pthread_cond_wait(&ready, &first);
    pthread_mutex_unlock(&first);
    return argument;
}

KEPT static void signal_and_linger(void)
{
    pthread_mutex_lock(&first);
    stage = 2;
    pthread_cond_signal(&ready);
    await_other_threads_asleep();
    nap(100000);
    pthread_mutex_unlock(&first);
}

/* 300 ms of idling, and then 100 ms for the mutex. */
static void condition(void)
{
    memset(&ready, 1, sizeof ready);
    pthread_cond_init(&ready, 0);
    pthread_t thread = start(consumer, 0);
    reach(1);
    await_other_threads_asleep();
    nap(300000);
    signal_and_linger();
    pthread_join(thread, 0);
    /* The old kind is only a pointer, and leaves the rest alone. */
    printf("%s\n", ((char *)&ready)[sizeof ready - 1] == 1 ? "old" : "new");
    pthread_cond_destroy(&ready);
}

THREAD(late_one)
{
    for (int i = 0; i < 3; i++) {
        await_other_threads_asleep();
        nap(50000);
        pthread_barrier_wait(&gate);
        await_other_threads_asleep();
        nap(50000);
        sem_post(&work);
    }
    return argument;
}

static void barrier(void)
{
    pthread_barrier_init(&gate, 0, 2);
    sem_init(&work, 0, 0);
    pthread_t thread = start(late_one, 0);
    for (int i = 0; i < 3; i++) {
        pthread_barrier_wait(&gate);
        sem_wait(&work);
    }
    pthread_join(thread, 0);
}

THREAD(take_first)
{
    pthread_mutex_lock(&first);
    stage++;
    nap((long)argument);
    pthread_mutex_unlock(&first);
    return 0;
}

THREAD(second_in_line) { return (char *)take_first((void *)200000) + (long)argument; }
THREAD(last_in_line) { return (char *)take_first(0) + (long)argument; }

/* The last waits 100 ms for the main thread, and 200 ms for the one that wakes it. */
static void queue(void)
{
    pthread_mutex_lock(&first);
    pthread_t middle = start(second_in_line, 0);
    await_other_threads_asleep();
    pthread_t last = start(last_in_line, 0);
    await_other_threads_asleep();
    nap(100000);
    pthread_mutex_unlock(&first);
    pthread_join(middle, 0);
    pthread_join(last, 0);
}

THREAD(die_holding) { return (void *)(long)pthread_mutex_lock(argument); }

THREAD(impatient)
{
    struct timespec time;
    printf("timed out: %d\n", pthread_mutex_timedlock(&second, in_milliseconds(50, &time)));
    printf("busy: %d\n", pthread_mutex_trylock(&second));
    return argument;
}

static void unlock(void *mutex) { printf("cleaned up: %d\n", pthread_mutex_unlock(mutex)); }

THREAD(cancelled)
{
    pthread_mutex_lock(&first);
    pthread_cleanup_push(unlock, &first);
    for (stage = 1;;)
        pthread_cond_wait(&ready, &first);
    pthread_cleanup_pop(0);
    return argument;
}

THREAD(cancelled_first)
{
    pthread_cancel(pthread_self());
    sem_wait(&work);
    return argument;
}

static void answers(void)
{
    static pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP, robust;
    pthread_mutex_lock(&checked);
    printf("again: %d\n", pthread_mutex_lock(&checked));
    pthread_mutex_unlock(&checked);
    printf("not held: %d, %d\n", pthread_mutex_unlock(&checked), pthread_cond_wait(&ready, &checked));

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_join(start(die_holding, &robust), 0);
    printf("owner died: %d\n", pthread_mutex_lock(&robust));
    pthread_mutex_unlock(&robust);
    for (int i = 0; i < 2; i++)
        printf("beyond recovery: %d\n", pthread_mutex_lock(&robust));

    pthread_mutex_lock(&second);
    pthread_join(start(impatient, 0), 0);
    pthread_mutex_unlock(&second);

    struct timespec bad = {0, -1};
    printf("bad time: %d\n", pthread_rwlock_timedrdlock(&third, &bad));
    sem_init(&work, 0, 2);
    errno = 77;
    printf("errno: %d, %d\n", sem_wait(&work), errno);

    void *result;
    pthread_join(start(cancelled_first, 0), &result);
    printf("cancelled: %d\n", result == PTHREAD_CANCELED);
    pthread_t thread = start(cancelled, 0);
    reach(1);
    await_other_threads_asleep();
    pthread_cancel(thread);
    pthread_join(thread, 0);
}

KEPT static void hold_in_parent(pthread_mutex_t *mutex, int go, int child)
{
    pthread_mutex_lock(mutex);
    if (write(go, "", 1) != 1)
        exit(1);
    await_asleep(child);
    nap(300000);
    pthread_mutex_unlock(mutex);
}

/* The child has it at another address. */
KEPT static void shared(void)
{
    int file = memfd_create("lock", 0), go[2], access = PROT_READ | PROT_WRITE;
    if (ftruncate(file, 4096) || pipe(go))
        exit(1);
    pthread_mutex_t *mutex = mmap(0, 4096, access, MAP_SHARED, file, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(mutex + 1, &attributes);
    int child = fork();
    if (child == 0) {
        mutex = mmap(0, 4096, access, MAP_SHARED, file, 0);
        _exit(read(go[0], &file, 1) != 1 || pthread_mutex_lock(mutex + 1) || pthread_mutex_unlock(mutex + 1));
    }
    hold_in_parent(mutex + 1, go[1], child);
    wait(0);
}

KEPT static void use(pthread_mutex_t *mutex, int times)
{
    for (int i = 0; i < times; i++) {
        pthread_mutex_lock(mutex);
        pthread_mutex_unlock(mutex);
    }
}

KEPT static int make_apple(pthread_mutex_t *mutex) { return pthread_mutex_init(mutex, 0) + 1; }
KEPT static int make_pear(pthread_mutex_t *mutex) { return pthread_mutex_init(mutex, 0) + 2; }

#define TAKE_NEW(name)                                       \
    KEPT static int name(pthread_mutex_t *mutex)             \
    {                                                        \
        *mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER; \
        pthread_mutex_lock(mutex);                           \
        return pthread_mutex_unlock(mutex) + __LINE__;       \
    }
TAKE_NEW(take_plum)
TAKE_NEW(take_fig)

/* Four locks at one address, ten times over. */
static void reuse(void)
{
    pthread_mutex_t *mutex = malloc(sizeof *mutex);
    for (int i = 0; i < 10; i++) {
        use(mutex, make_apple(mutex));
        use(mutex, make_pear(mutex));
        pthread_mutex_destroy(mutex);
        use(mutex, take_plum(mutex) ? 2 : 0);
        use(mutex, take_fig(mutex) ? 3 : 0);
    }
}

/* Each at an address of its own. Their pages are given back, so that only a tracer would grow. */
static void many(void)
{
    long count = atol(getenv("COUNT")), each = 65536 / sizeof first;
    char *room = mmap(0, (count / each + 1) << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++) {
        char *page = room + (i / each << 16);
        pthread_mutex_t *mutex = (pthread_mutex_t *)page + i % each;
        use(mutex, make_apple(mutex));
        if (i % each == each - 1)
            madvise(page, 65536, MADV_DONTNEED);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
}

THREAD(first_then_second)
{
    pthread_mutex_lock(&first);
    pthread_barrier_wait(&gate);
    return (void *)(long)!pthread_mutex_lock(&second);
}

THREAD(second_then_third)
{
    pthread_mutex_lock(&second);
    pthread_barrier_wait(&gate);
    return (void *)(long)!pthread_rwlock_wrlock(&third);
}

THREAD(third_then_first)
{
    pthread_rwlock_rdlock(&third);
    pthread_barrier_wait(&gate);
    return (void *)(long)!pthread_mutex_lock(&first);
}

/* Three threads in a cycle, and a fourth behind them, until the input ends. */
static void deadlock(void)
{
    pthread_barrier_init(&gate, 0, 4);
    start(first_then_second, 0);
    start(second_then_third, 0);
    start(third_then_first, 0);
    pthread_barrier_wait(&gate);
    start(last_in_line, 0);
    await_other_threads_asleep();
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    nap(100000);
}

int main(int argc, char **argv)
{
#define CASE(name) if (!strcmp(argv[argc - 1], #name)) name();
    CASE(condition) CASE(barrier) CASE(queue) CASE(answers) CASE(shared) CASE(reuse) CASE(many) CASE(deadlock)
    return 0;
}
