/* Puts two functions at one address in turn, and announces each before it runs.
 * Its argument says how: in a `map`, or in a jitdump that is stamped by the `clock` or by `cycles`.
 * With `late`, it writes the jitdump only at its end, as a runtime with a large buffer does. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

/* It counts its argument down, and has no frame pointer: push %rbx; dec %rdi; jnz; pop %rbx; ret. */
static const unsigned char code[] = {0x53, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5b, 0xc3};
static FILE *out;
static const char *mode;

static int is(const char *name) { return strcmp(mode, name) == 0; }

static uint64_t stamp(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return is("cycles") ? __rdtsc() : now.tv_sec * 1000000000ul + now.tv_nsec;
}

static void put(const uint64_t *words, size_t size) { fwrite(words, size, 1, out); }
#define PUT(...) put((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static void announce(uint64_t address, const char name[static 8], int line)
{
    if (is("map")) {
        fprintf(out, "%lx %zx %s\n", address, sizeof code, name);
    } else {
        uint64_t pid = getpid();
        PUT(56ul << 32 | 2, stamp(), address, 1, address, line);
        fwrite("made.js", 8, 1, out);
        PUT((64 + sizeof code) << 32, stamp(), pid << 32 | pid, address, address, sizeof code, line);
        fwrite(name, 8, 1, out);
        fwrite(code, sizeof code, 1, out);
    }
    if (!is("late"))
        fflush(out);
}

static __attribute__((noinline)) void run(void (*function)(long), clock_t until)
{
    while (clock() < until)
        function(1000000);
}

static __attribute__((noinline)) void run_first(void *function) { run(function, CLOCKS_PER_SEC / 2); __asm__(""); }
static __attribute__((noinline)) void run_second(void *function) { run(function, CLOCKS_PER_SEC); __asm__(""); }

int main(int count, char **arguments)
{
    char path[64];
    mode = arguments[count - 1];
    snprintf(path, sizeof path, is("map") ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
    out = fopen(path, "w+");
    puts(path);
    if (!is("map")) {
        PUT(1ul << 32 | 0x4a695444, 62ul << 32 | 40, (uint64_t)getpid() << 32, stamp(), is("cycles"));
        fflush(out);
        mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(out), 0);
    }
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    announce((uint64_t)page, "earlier", 1);
    run_first(page);
    announce((uint64_t)page, "second_", 2);
    /* The kernel reports the page again, after its code has been announced. */
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    run_second(page);
    return 0;
}
