/* 200 threads queue for one lock, and then each takes it once. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { THREADS = 200 };
static pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
static atomic_int arrived;

static void *pass(void *unused)
{
    arrived++;
    pthread_mutex_lock(&gate);
    usleep(100);
    pthread_mutex_unlock(&gate);
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];
    pthread_mutex_lock(&gate);
    for (int index = 0; index < THREADS; index++)
        pthread_create(&threads[index], 0, pass, 0);
    while (arrived < THREADS)
        usleep(1000);
    pthread_mutex_unlock(&gate);
    for (int index = 0; index < THREADS; index++)
        pthread_join(threads[index], 0);
}
