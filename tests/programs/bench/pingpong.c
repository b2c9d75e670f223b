/* pingpong COUNT: times a round trip over pipes, between two processes on one CPU. Each has 8 KiB of
 * stack in use. */
#define _GNU_SOURCE
#include "stopwatch.h"

#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static long count;
static int from_other, to_other, is_server;

static __attribute__((noinline)) void exchange(void) {
    char room[8192];
    for (size_t at = 0; at < sizeof room; at++) room[at] = 1;
    for (long i = 0; i < count; i++) {
        if (is_server && read(from_other, room, 1) != 1) exit(1);
        if (write(to_other, room, 1) != 1) exit(1);
        if (!is_server && read(from_other, room, 1) != 1) exit(1);
    }
}

int main(int argc, char **argv) {
    int requests[2], replies[2];
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (argc != 2 || pipe(requests) || pipe(replies) || sched_setaffinity(0, sizeof one, &one)) return 2;
    count = atol(argv[1]);
    is_server = fork() == 0;
    from_other = is_server ? requests[0] : replies[0];
    to_other = is_server ? replies[1] : requests[1];
    if (is_server) {
        exchange();
    } else {
        print_cost(exchange, count, 1);
        wait(NULL);
    }
    return 0;
}
