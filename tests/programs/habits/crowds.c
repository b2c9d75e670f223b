/* `modules N` loads 0.so and so on, and calls each. `threads N` has that many sleep until its input ends. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *sleep_on(void *unused) {
    pause();
    puts("woken");
    return unused;
}

int main(int argc, char **argv) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 65536);
    for (int n = 0; argc > 2 && n < atoi(argv[2]); n++) {
        char path[32];
        pthread_t thread;
        snprintf(path, sizeof path, "./%d.so", n);
        if (!strcmp(argv[1], "modules"))
            ((void (*)(void))dlsym(dlopen(path, RTLD_NOW), "visit"))();
        else if (pthread_create(&thread, &small, sleep_on, NULL))
            return 1;
    }
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF) {
    }
    puts("ok");
    return 0;
}
