/* A service with a worker. For each line of input, each of the two calls `serve` ten times. With
 * an argument, it loads that library at the end of its input. */
#include <dlfcn.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long total;

__attribute__((noipa)) void serve(int number)
{
    for (int round = 0; round < 100; round++)
        total += number;
}

static void serve_all(void)
{
    for (int number = 0; number < 10; number++)
        serve(number);
}

int main(int argc, char **argv)
{
    int ends[2];
    char byte = 0;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (fork() == 0) {
        close(ends[0]);
        while (write(ends[1], &byte, 1) == 1 && read(ends[1], &byte, 1) == 1)
            serve_all();
        return 0;
    }
    while (read(ends[0], &byte, 1) == 1 && puts("ready") && !fflush(stdout) && getchar() != EOF) {
        serve_all();
        write(ends[0], &byte, 1);
    }
    close(ends[0]);
    wait(0);
    puts(argc < 2 || dlopen(argv[1], RTLD_NOW) ? "ok" : dlerror());
}
