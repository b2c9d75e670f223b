/* Threads with 16 KiB stacks, as many as the second argument says, that emit one event each.
 * They are "short", or stay "idle" while the main thread emits, and then emit another. */
#include "life.h"

static pthread_barrier_t everyone;

static void *short_thread(void *unused)
{
    TW_EVENT(life, thread, TW_STR(text, "from a small stack"));
    return unused;
}

static void *idle_thread(void *unused)
{
    short_thread(unused);
    pthread_barrier_wait(&everyone);
    pthread_barrier_wait(&everyone);
    TW_EVENT(life, woken);
    return unused;
}

int main(int argc, char **argv)
{
    int count = atoi(argv[argc - 1]);
    pthread_t *threads = calloc(count, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    CHECK(!pthread_attr_setstacksize(&small, 16 << 10));
    pthread_barrier_init(&everyone, NULL, count + 1);
    for (int i = 0; i < count; i++) {
        CHECK(!pthread_create(&threads[i], &small, MODE("idle") ? idle_thread : short_thread, NULL));
        if (MODE("short"))
            pthread_join(threads[i], NULL);
    }
    if (MODE("idle")) {
        pthread_barrier_wait(&everyone);
        EMIT(main, 50000);
        pthread_barrier_wait(&everyone);
        for (int i = 0; i < count; i++)
            pthread_join(threads[i], NULL);
    }
    free(threads);
    return 0;
}
