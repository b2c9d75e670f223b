/* 10 calls each in itself, a thread, a child and a child that runs this program again. With
   `wait`, it does that for each line that it is given. */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline, weak)) long target(long x) { return x + getpid() * 0; }

static void *work(void *unused)
{
    for (long x = 0; x < 10; x++)
        target(x);
    return unused;
}

static void check(int has_worked, const char *what)
{
    if (!has_worked)
        perror(what), exit(1);
}

static void multiply(char *self)
{
    pthread_t thread;
    int status;
    work(NULL);
    check(pthread_create(&thread, NULL, work, NULL) == 0, "pthread_create");
    pthread_join(thread, NULL);
    pid_t child = fork();
    if (child == 0)
        work(NULL), _exit(0);
    check(child > 0 && waitpid(child, &status, 0) == child && status == 0, "fork");
    check(posix_spawn(&child, self, NULL, NULL, (char *[]){self, "alone", NULL}, __environ) == 0, "spawn");
    check(waitpid(child, &status, 0) == child && status == 0, "spawn");
}

int main(int count, char **words)
{
    char line[16];
    if (count == 1)
        multiply(words[0]);
    else if (strcmp(words[1], "alone") == 0)
        work(NULL);
    else
        while (puts("ready") >= 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin))
            multiply(words[0]);
}
