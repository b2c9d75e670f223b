/* Waits until other threads are blocked, so that a case does not depend on when they get a CPU. */
#include "clock.h"
#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int is_asleep(int tid)
{
    char path[64], state = 0;
    sprintf(path, "/proc/%d/stat", tid);
    FILE *file = fopen(path, "r");
    if (!file)
        return 1;
    int was_read = fscanf(file, "%*d %*s %c", &state);
    fclose(file);
    return was_read != 1 || state == 'S';
}

static inline void await_asleep(int tid)
{
    while (!is_asleep(tid))
        nap(1000);
}

static inline void await_other_threads_asleep(void)
{
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(threads));) {
        int tid = atoi(entry->d_name);
        if (tid && tid != syscall(SYS_gettid))
            await_asleep(tid);
    }
    closedir(threads);
}
