/* Spends its time under libc's qsort, and on another thread in system calls. It is built with -m32. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static long rounds;
static int numbers[4096];

__attribute__((noipa)) int compare(const void *a, const void *b) {
    return *(const int *)a - *(const int *)b;
}

__attribute__((noipa)) int ask_the_kernel(void) {
    return getppid() + 1;
}

static void *work(void *unused) {
    for (long call = 0; call < 200000 * rounds; call++)
        ask_the_kernel();
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    rounds = argc > 1 ? atol(argv[1]) : 1;
    pthread_create(&thread, NULL, work, NULL);
    for (long round = 0; round < 50 * rounds; round++) {
        for (int n = 0; n < 4096; n++)
            numbers[n] = rand();
        qsort(numbers, 4096, sizeof(int), compare);
    }
    return pthread_join(thread, NULL);
}
