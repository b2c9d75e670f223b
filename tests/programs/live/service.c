/* A service that checks itself while tools come and go. It ends with its input, and then prints
 * what went wrong, or "ok". Each argument adds a thread: "plugins", "threads", "forks" or "signals". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sdt.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <tracewright.h>
#include <unistd.h>

#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))

static atomic_int is_ending, faults;
static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;

static void check(int holds, const char *what)
{
    if (!holds && faults++ < 10)
        printf("%s\n", what);
}

static long nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

/* Long enough that threads are mostly stopped in here, with their floating-point registers in use. */
FRAME double grind(double seed)
{
    double a = seed, b = 2 * seed, c = 3 * seed;
    for (int i = 0; i < 20000; i++) {
        a = a * 0.999 + b * 0.001;
        b = b * 0.998 + c * 0.002;
        c = c * 0.997 + i * 0.003;
    }
    return a + b + c;
}

/* Its loop lies within the bytes that a jump takes. */
FRAME void count_down(long left)
{
#ifdef __x86_64__
    __asm__ volatile("1: dec %k0; nop; jnz 1b" : "+D"(left));
#endif
}

FRAME void request(long id)
{
    TW_EVENT(service, request, TW_I64(id, id));
    STAP_PROBE1(service, mark, id);
    pthread_mutex_lock(&shared_lock);
    pthread_mutex_unlock(&shared_lock);
}

FRAME static void *work(void *seed)
{
    const double expected = grind((long)seed);
    const int is_gentle = getenv("GENTLE") != 0;
    while (!is_ending) {
        errno = EDOM;
        check(grind((long)seed) == expected, "a result changed");
        check(errno == EDOM, "errno changed");
        count_down(20000);
        if (is_gentle)
            usleep(1000);
        void *volatile block = malloc(5000);
        free(block);
        pthread_mutex_lock(&shared_lock);
        count_down(20000);
        pthread_mutex_unlock(&shared_lock);
    }
    return 0;
}

static void *sleep_in_turns(void *unused)
{
    const int poller = epoll_create1(0), may_fail = getenv("MAY_SEE_EINTR") != 0;
    sigset_t mask;
    for (struct epoll_event event; !is_ending;) {
        long start = nanoseconds();
        check(usleep(20000) == 0 || may_fail, "a sleep was interrupted");
        check(nanoseconds() - start >= 20000000 || may_fail, "a sleep was cut short");
        check(epoll_wait(poller, &event, 1, 20) == 0 || may_fail, "epoll_wait was interrupted");
        pthread_sigmask(SIG_BLOCK, 0, &mask);
        check(sigismember(&mask, SIGALRM) && !sigismember(&mask, SIGUSR1), "a mask changed");
    }
    return unused;
}

static void *plugins(void *unused)
{
    for (; !is_ending; usleep(3000)) {
        void *library = dlopen("libm.so.6", RTLD_NOW);
        double (*root)(double) = library ? dlsym(library, "cbrt") : 0;
        check(root && root(8) == 2 && !dlclose(library), "a plugin failed");
    }
    return unused;
}

FRAME static void *brief(void *unused)
{
    grind(1);
    return unused;
}

static void *threads(void *unused)
{
    for (pthread_t thread; !is_ending; usleep(1000))
        check(!pthread_create(&thread, 0, brief, 0) && !pthread_join(thread, 0), "a thread failed");
    return unused;
}

static void *forks(void *unused)
{
    for (int status; !is_ending; usleep(5000)) {
        pid_t child = fork();
        if (child == 0)
            _exit(grind(1) > 0 ? 7 : 1);
        check(waitpid(child, &status, 0) == child && status == 7 << 8, "a child failed");
    }
    return unused;
}

static atomic_long handled;

static void handle(int signal)
{
    count_down(5000 + 0 * signal);
    handled++;
}

/* Queued signals are each handled once, wherever they find the thread. */
static void *signals(void *target)
{
    long sent = 0;
    signal(SIGRTMIN, handle);
    for (; !is_ending; usleep(200))
        sent += !pthread_sigqueue(*(pthread_t *)target, SIGRTMIN, (union sigval){0});
    for (int tries = 0; tries < 5000 && handled != sent; tries++)
        usleep(1000);
    check(handled == sent, "a signal was lost");
    return 0;
}

static atomic_int may_stop_spinning;

static void *spin(void *unused)
{
    while (!may_stop_spinning)
        count_down(20000);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t all[16], spinner;
    int count = 0, spins = 0;
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &alarm, 0);
    setvbuf(stdout, 0, _IOLBF, 0);
    pthread_create(&all[count++], 0, work, (void *)1);
    pthread_create(&all[count++], 0, work, (void *)2);
    pthread_setname_np(all[0], "first worker");
    for (int i = 1; i < argc; i++) {
        const char *name = argv[i];
        if (!strcmp(name, "signals"))
            spins = !pthread_create(&spinner, 0, spin, 0);
        void *(*run)(void *) = !strcmp(name, "plugins")   ? plugins
                               : !strcmp(name, "threads") ? threads
                               : !strcmp(name, "forks")   ? forks
                                                          : signals;
        pthread_create(&all[count++], 0, run, &spinner);
    }
    pthread_create(&all[count++], 0, sleep_in_turns, 0);
    puts("ready");
    /* Each line is a number of requests to serve. */
    for (char line[32]; fgets(line, sizeof line, stdin); puts("served"))
        for (long id = 0; id < atol(line); id++)
            request(id);
    is_ending = 1;
    while (count--)
        pthread_join(all[count], 0);
    may_stop_spinning = 1;
    if (spins)
        pthread_join(spinner, 0);
    if (!faults)
        puts("ok");
    return faults != 0;
}
