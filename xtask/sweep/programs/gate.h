/* Where a workload waits for a recorder to attach. */
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static void gate(void) {
    char byte;
    close(creat(getenv("READY"), 0644));
    while (read(0, &byte, 1) > 0) {
    }
}
