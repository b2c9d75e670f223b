/* Stops the threads whose ids are its arguments, each while it sleeps in ppoll. It then says "held",
 * and lets them go when its standard input ends. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int is_in_ppoll(int tid)
{
    char path[64];
    long call = -1;
    sprintf(path, "/proc/%d/syscall", tid);
    FILE *file = fopen(path, "r");
    if (!file || fscanf(file, "%ld", &call) != 1)
        exit(1);
    fclose(file);
    return call == SYS_ppoll;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        int tid = atoi(argv[i]);
        for (;;) {
            if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0))
                return 1;
            waitpid(tid, 0, __WALL);
            if (is_in_ppoll(tid))
                break;
            ptrace(PTRACE_DETACH, tid, 0, 0);
            usleep(1000);
        }
    }
    puts("held");
    fflush(stdout);
    getchar();
    return 0;
}
