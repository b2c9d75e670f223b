// Memory that comes and goes in steps, each on a line of standard input. Build with -fno-builtin.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static void
#define MIB (1 << 20)

static void *volatile kept;
static void *volatile cached;

SITE early(void) { kept = malloc(1000); }
SITE cache(void) { cached = malloc(20000); }
SITE leak(void) { kept = malloc(300000); }

SITE fill(void) { kept = memset(malloc(40 * MIB), 1, 40 * MIB); }

SITE map(void) {
    char *start = mmap(0, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(start + MIB, 15 * MIB);
    kept = memset(mremap(start + 16 * MIB, 48 * MIB, 70 * MIB, MREMAP_MAYMOVE), 1, 70 * MIB);
    // Neither a reserve of addresses nor a mapping that fails is memory.
    kept = mmap(0, 500 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    kept = mremap(start, MIB, (size_t)1 << 46, 0);
}

// One site has tiny blocks in step with large ones, in a cycle that is as long as the usual interval.
SITE mixed(void) {
    for (int turn = 0; turn < 1000; turn++) {
        for (int tiny = 0; tiny < 1024; tiny++) free(kept = malloc(16));
        free(kept = malloc(48 << 10));
    }
    kept = 0;
}

// Inside the allocator, these two call another hooked function.
SITE nested(void) {
    for (int turn = 0; turn < 50000; turn++) free(kept = reallocarray(NULL, 10, 200));
    kept = 0;
}

SITE large(void) {
    for (int turn = 0; turn < 2000; turn++) kept = calloc(1, 80 << 10), turn % 2 ? free(kept) : (void)0;
}

int main(void) {
    setvbuf(stdout, 0, _IOLBF, 0);
    puts("ready");
    for (char line[32]; fgets(line, sizeof line, stdin); puts("done")) {
        line[strcspn(line, "\n")] = 0;
        if (!strcmp(line, "early")) early();
        if (!strcmp(line, "cache")) cache();
        if (!strcmp(line, "drop")) free(cached);
        if (!strcmp(line, "leak")) leak();
        if (!strcmp(line, "fill")) fill();
        if (!strcmp(line, "map")) map();
        if (!strcmp(line, "sampled")) mixed(), nested(), large();
        if (!strcmp(line, "wait")) usleep(100000);
        if (!strcmp(line, "kill")) raise(SIGKILL);
    }
}
