/* Burns CPU time in `leaf`, under the kind of stack that the argument names. */
#define _GNU_SOURCE
#include "burn.h"
#include "calling_code.h"
#include <alloca.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

FRAME static void leaf(void) { BURN(200); }

FRAME static void recurse(int depth)
{
    if (depth > 1)
        recurse(depth - 1);
    else
        leaf();
}

FRAME static void large_frame(size_t size, int touch)
{
    char *bytes = alloca(size);
    if (touch)
        memset(bytes, 1, size);
    __asm__ volatile("" : : "r"(bytes) : "memory");
    leaf();
    /* Without a BPF program the outer frames are read late, and returning would overwrite them. */
    _exit(0);
}

FRAME static void handler(int signal) { leaf(), (void)signal; }

FRAME static void interrupted(int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
    char *memory = mmap(0, 1 << 17, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    stack_t stack = {.ss_sp = memory, .ss_size = 1 << 16};
    mprotect(memory, stack.ss_size, PROT_READ | PROT_WRITE);
    sigaltstack(&stack, 0);
    sigaction(SIGUSR1, &action, 0);
    raise(SIGUSR1);
}

FRAME static void ask_the_time(void)
{
    struct timespec now;
    for (long end = thread_ms() + 200; thread_ms() < end;)
        for (int i = 0; i < 10000; i++)
            clock_gettime(CLOCK_MONOTONIC, &now);
}

FRAME static void generate(uid_t owner)
{
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    void *page = memcpy(mmap(0, 4096, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), code, sizeof code);
    __builtin___clear_cache(page, (char *)page + sizeof code);
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    if (owner && fchown(fileno(map), owner, -1))
        abort();
    fprintf(map, "%lx %zx js:made up\n", (unsigned long)page, sizeof code);
    fclose(map);
    puts(path);
    ((void (*)(void (*)(void)))page)(leaf);
}

FRAME int main(int argc, char **argv)
{
    const char *kind = argv[1];
    int number = argc > 2 ? atoi(argv[2]) : 0;
    if (!strcmp(kind, "frames"))
        recurse(number);
    else if (!strcmp(kind, "touched") || !strcmp(kind, "untouched"))
        large_frame(number, kind[0] == 't');
    else if (!strcmp(kind, "signal") || !strcmp(kind, "alternate"))
        interrupted(kind[0] == 'a' ? SA_ONSTACK : 0);
    else if (!strcmp(kind, "vdso"))
        ask_the_time();
    else if (!strcmp(kind, "jit"))
        generate(number);
    return 0;
}
