/* Has its own handlers for the signals that tracers like to take, and emits from each. SIGPROF
 * comes from another thread, at any instruction of a stream of events. */
#include "life.h"
#include <semaphore.h>
#include <sys/mman.h>

enum { SIGNALS = 1000, PAGE = 4096 };
static volatile char *volatile page;
static sem_t handled, may_signal;
static volatile int caught[NSIG];

static void handle(int signal)
{
    int n = caught[signal]++;
    if (signal == SIGPROF) {
        TW_EVENT(life, prof, TW_I32(n, n));
        sem_post(&handled);
    } else if (signal == SIGTRAP) {
        TW_EVENT(life, trap, TW_I32(n, n));
    } else {
        TW_EVENT(life, segv, TW_I32(n, n));
        mprotect((void *)page, PAGE, PROT_WRITE);
    }
}

static void *pester(void *target)
{
    for (int i = 0; i < SIGNALS; i++) {
        sem_wait(&may_signal);
        pthread_kill(*(pthread_t *)target, SIGPROF);
        sem_wait(&handled);
    }
    return NULL;
}

int main(void)
{
    pthread_t self = pthread_self(), other;
    CHECK(!signal(SIGPROF, handle) && !signal(SIGTRAP, handle) && !signal(SIGSEGV, handle));
    page = mmap(NULL, PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    raise(SIGTRAP);
    sem_init(&handled, 0, 0);
    sem_init(&may_signal, 0, 0);
    pthread_create(&other, NULL, pester, &self);
    for (int n = 0; n < 50 * SIGNALS; n++) {
        if (n % 50 == 0)
            sem_post(&may_signal);
        TW_EVENT(life, main, TW_I32(n, n));
    }
    pthread_join(other, NULL);
    printf("%d %d %d\n", caught[SIGPROF], caught[SIGTRAP], caught[SIGSEGV]);
    return 0;
}
