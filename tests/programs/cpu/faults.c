/* Causes 300 page faults in `few` and 900 in `many`, times its argument. It pauses after every 16, which
 * gives about the default rate of samples. A ring then outlasts the recorder's waits for a busy CPU. */
#include "burn.h"
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static long page;

static volatile char *fresh(long pages)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    char *memory = mmap(0, pages * page, PROT_READ | PROT_WRITE, flags, -1, 0);
    madvise(memory, pages * page, MADV_NOHUGEPAGE);
    return memory;
}

#define TOUCH(pages)                                                                               \
    volatile char *memory = fresh(pages);                                                          \
    for (long index = 0; index < (pages); index++) {                                               \
        memory[index * page] = 1;                                                                  \
        if (index % 16 == 0)                                                                       \
            usleep(10000);                                                                         \
    }

FRAME static void few(long scale) { TOUCH(300 * scale) }

FRAME static void many(long scale) { TOUCH(900 * scale) }

int main(int count, char **arguments)
{
    long scale = count > 1 ? atol(arguments[1]) : 1;
    page = sysconf(_SC_PAGESIZE);
    few(scale);
    many(scale);
    return 0;
}
