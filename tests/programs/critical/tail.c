// `tail CALLS EVERY` serves so many calls. One in EVERY of them, or none for 0, also waits for a slow thread.
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

__attribute__((noinline)) void look_up(void) {
    for (volatile int turn = 0; turn < 20000; turn++) {
    }
}

static void *refill_cache(void *unused) {
    usleep(20000);
    look_up();
    return unused;
}

__attribute__((noinline)) int serve(int misses) {
    pthread_t thread;
    look_up();
    if (misses) {
        pthread_create(&thread, NULL, refill_cache, NULL);
        pthread_join(thread, NULL);
    }
    return getppid();
}

int main(int count, char **arguments) {
    int calls = atoi(arguments[count - 2]);
    int every = atoi(arguments[count - 1]);
    for (int call = 1; call <= calls; call++) {
        serve(every > 0 && call % every == 0);
    }
}
