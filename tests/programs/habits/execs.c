/* For each line of its input, runs a program in the way that the line names, and says how that ended.
   With an argument it is that program: it calls `step` under a lock, and shows what it has inherited. */
#define _GNU_SOURCE
#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

__attribute__((noipa)) void step(void) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static int be_started(int argc, char **variables) {
    step();
    int count = 0;
    while (variables[count])
        count++;
    unsigned long *entry = (unsigned long *)(variables + count + 1);
    while (entry[0] != AT_PAGESZ && entry[0] != AT_NULL)
        entry += 2;
    printf("%d arguments, %d variables, pages of %lu\n", argc, count, entry[1]);
    return 0;
}

static void run(const char *way, char *program) {
    char *path, *argv[] = {program, "1", "2", "3", "4", "5", "6", NULL};
    pid_t child = 0;
    if (asprintf(&path, "./%s", program) < 0)
        abort();
    if (!strcmp(way, "posix_spawn"))
        posix_spawn(&child, path, NULL, NULL, argv, environ);
    else if (!strcmp(way, "posix_spawnp"))
        posix_spawnp(&child, program, NULL, NULL, argv, environ);
    else if (!strcmp(way, "itself"))
        execv(path, argv);
    else if ((child = vfork()) == 0) {
        if (!strcmp(way, "execve"))
            execve(path, argv, environ);
        if (!strcmp(way, "execv"))
            execv(path, argv);
        if (!strcmp(way, "execvp"))
            execvp(program, argv);
        if (!strcmp(way, "execl"))
            execl(path, program, "1", "2", "3", "4", "5", "6", NULL);
        if (!strcmp(way, "execlp"))
            execlp(program, program, "1", "2", "3", "4", "5", "6", NULL);
        if (!strcmp(way, "execle"))
            execle(path, program, "1", "2", "3", "4", "5", "6", NULL, environ);
        _exit(errno);
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (status)
        printf("status %d\n", status >> 8);
}

int main(int argc, char **argv, char **variables) {
    char way[32], program[32];
    (void)argv;
    if (argc > 1)
        return be_started(argc, variables);
    setbuf(stdout, NULL);
    clearenv();
    setenv("PATH", "/nowhere:.", 1);
    puts("ready");
    while (scanf("%31s %31s", way, program) == 2)
        run(way, program);
    puts("ok");
    return 0;
}
