/* flood THREADS ROUNDS EVENTS [SANDBOX]
 * Each byte of input starts a round, in which each thread emits EVENTS more numbered events. */
#include "life.h"
#include "sandbox.h"

static int threads, rounds, events;
static pthread_barrier_t everyone;

static void say(const char *line) { CHECK(write(1, line, strlen(line)) > 0); }

/* Even a barrier for one makes a system call, which strict mode forbids. */
static void meet(void)
{
    if (threads > 1)
        pthread_barrier_wait(&everyone);
}

static void *work(void *is_leader)
{
    char byte;
    for (int round = 0; round < rounds; round++) {
        if (is_leader) {
            CHECK(read(0, &byte, 1) == 1);
            say("begun\n");
        }
        meet();
        for (int n = round * events; n < (round + 1) * events; n++)
            TW_EVENT(life, flood, TW_I32(n, n));
        meet();
        if (is_leader)
            say("ended\n");
    }
    return NULL;
}

int main(int argc, char **argv)
{
    threads = atoi(argv[1]), rounds = atoi(argv[2]), events = atoi(argv[3]);
    pthread_t others[threads];
    alarm(100); /* so that no test waits for ever */
    dprintf(1, "ready\n%d\n", getpid());
    if (argc > 4)
        enter_sandbox(argv[4]);
    pthread_barrier_init(&everyone, NULL, threads);
    for (int i = 1; i < threads; i++)
        CHECK(!pthread_create(&others[i], NULL, work, NULL));
    work(&everyone);
    for (int i = 1; i < threads; i++)
        pthread_join(others[i], NULL);
    syscall(SYS_exit, 0); /* strict mode forbids exit_group */
}
