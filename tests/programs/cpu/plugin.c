/* Built once for each NAME, so that two plugins have different functions at one address. */
#include "burn.h"
#include <fcntl.h>
#include <unistd.h>

FRAME static void NAME(void) { BURN(100); }

FRAME void run(void) { NAME(); }

/* One line for each process that loads us, to show that the profiler never does. */
__attribute__((constructor)) static void loaded(void)
{
    int log = open("loads", O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (write(log, "\n", 1) != 1)
        _exit(1);
    close(log);
}
