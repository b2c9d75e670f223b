/* The ways to start and end a process, between events. Further arguments are a command. */
#include "life.h"
#include <spawn.h>

static void *exec_from_thread(void *command)
{
    EMIT(thread, 10);
    CHECK(!execvp(*(char **)command, command));
    return NULL;
}

int main(int argc, char **argv)
{
    char **command = argv + 2;
    pid_t child;
    pthread_t thread;
    EMIT(before, 10);
    if (MODE("fork") && fork() == 0) {
        EMIT(child, 1000);
        return 0;
    } else if (MODE("daemon")) {
        pid_t parent = getpid();
        CHECK(!daemon(0, 1));
        while (getppid() == parent)
            usleep(1000);
    } else if (MODE("vfork") && vfork() == 0) {
        EMIT(child, 10);
        CHECK(!execvp(*command, command));
    } else if (MODE("spawn")) {
        CHECK(!posix_spawnp(&child, *command, NULL, NULL, command, environ));
    } else if (MODE("thread-exec")) {
        pthread_create(&thread, NULL, exec_from_thread, command);
        pause();
    } else if (MODE("exec")) {
        CHECK(!execvp(*command, command));
    } else if (MODE("_exit")) {
        _exit(3);
    } else if (MODE("abort")) {
        abort();
    } else if (MODE("kill")) {
        raise(SIGKILL);
    }
    EMIT(after, 1000);
    wait(NULL);
    return argc < 2;
}
