// `rally TURNS` has two threads on one CPU wake each other through pipes, twice in each turn.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2];
static int back[2];

static void *answer(void *unused) {
    char byte;
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {
    }
    return unused;
}

int main(int count, char **arguments) {
    cpu_set_t one;
    pthread_t thread;
    char byte = 0;
    struct sched_param parameters = {0};
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    // A batch thread does not preempt its waker, so each of them really sleeps.
    if (pipe(there) || pipe(back) || sched_setaffinity(0, sizeof one, &one) ||
        sched_setscheduler(0, SCHED_BATCH, &parameters)) {
        return 1;
    }
    pthread_create(&thread, NULL, answer, NULL);
    for (long turn = atol(arguments[count - 1]); turn > 0; turn--) {
        if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) {
            return 1;
        }
    }
    close(there[1]);
    pthread_join(thread, NULL);
}
