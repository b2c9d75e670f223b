/* Calls `work` from many short threads at once, and from a timer's handler, and prints how often. */
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/time.h>

static atomic_long handled;
static long each;

__attribute__((noipa)) long work(long n) { return n * 3 + 1; }

static void handle(int signal)
{
    work(signal);
    handled++;
}

static void *run(void *unused)
{
    for (long i = 0; i < each; i++)
        work(i);
    return unused;
}

int main(int argc, char **argv)
{
    enum { AT_ONCE = 4 };
    long threads = atol(argv[argc - 2]);
    each = atol(argv[argc - 1]);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 24 << 10);
    signal(SIGALRM, handle);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
    for (long started = 0; started < threads; started += AT_ONCE) {
        pthread_t running[AT_ONCE];
        for (int i = 0; i < AT_ONCE; i++)
            pthread_create(&running[i], &small, run, NULL);
        for (int i = 0; i < AT_ONCE; i++)
            pthread_join(running[i], NULL);
    }
    signal(SIGALRM, SIG_IGN);
    printf("%ld", threads * each + handled);
}
