/* Loads and unloads a plugin 10,000 times, while another thread emits two events for each. */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <tracewright.h>

enum { LOADS = 10000 };
static sem_t loading;

static void *trace(void *unused)
{
    for (int n = 0; n < 2 * LOADS; n++) {
        sem_wait(&loading);
        TW_EVENT(host, hit, TW_I32(n, n));
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    sem_init(&loading, 0, 0);
    pthread_create(&thread, NULL, trace, NULL);
    for (int i = 0; i < LOADS; i++) {
        sem_post(&loading);
        void *plugin = dlopen(argv[argc - 1], RTLD_NOW);
        ((void (*)(int))dlsym(plugin, "plugin_run"))(1);
        sem_post(&loading);
        dlclose(plugin);
    }
    return pthread_join(thread, NULL);
}
