/* Signal handlers that run in the middle of an event: its bytes are on a page that faults.
 * Untraced, nothing reads them. The second argument says how deep or how often. */
#include "life.h"
#include <setjmp.h>
#include <sys/mman.h>

#define PAGE getpagesize()
enum { MAX_LEVELS = 16 };
static char *pages;
static int levels;
static sigjmp_buf escape;

static void touch(int level)
{
    TW_EVENT(life, touch, TW_I32(n, level), TW_BYTES(data, pages + level * PAGE, 4));
}

static void nest(int signal, siginfo_t *fault, void *context)
{
    int level = ((char *)fault->si_addr - pages) / PAGE;
    if (level + 1 < levels)
        touch(level + 1);
    mprotect(pages + level * PAGE, PAGE, PROT_READ);
}

static void jump(int signal, siginfo_t *fault, void *context) { siglongjmp(escape, 1); }

__attribute__((noinline)) static void touch_below(int bytes)
{
    volatile char padding[bytes + 1];
    padding[0] = 0;
    touch(padding[0]);
    padding[0] = 1;
}

int main(int argc, char **argv)
{
    /* Above the frames that it interrupts, where a handler looks like their caller. */
    char alternate[256 << 10];
    struct sigaction action = {.sa_sigaction = MODE("jump") ? jump : nest};
    action.sa_flags = SA_SIGINFO | SA_NODEFER | (MODE("alternate") ? SA_ONSTACK : 0);
    CHECK(!sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, NULL));
    CHECK(!sigaction(SIGSEGV, &action, NULL));
    pages = mmap(NULL, MAX_LEVELS * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    levels = atoi(argv[argc - 1]);
    for (volatile int round = 0; round < (MODE("jump") ? levels : 1); round++) {
        if (!sigsetjmp(escape, 1))
            touch_below(round % 10 * 2000);
        EMIT(after, 100);
    }
    return 0;
}
