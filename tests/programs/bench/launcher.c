/* Usage: launcher COUNT PROGRAM. Runs PROGRAM that many times, one after another. */
#include "stopwatch.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

extern char **environ;

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    int count = atoi(argv[1]);
    double start = now_ns();
    for (int i = 0; i < count; i++) {
        pid_t child;
        int status;
        if (posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ) != 0) return 1;
        if (waitpid(child, &status, 0) != child || status != 0) return 1;
    }
    printf("ns each: %f\n", (now_ns() - start) / count);
    return 0;
}
