// Makes a child whose thread-local storage is all zeros, as Chromium's sandbox does.
#define _GNU_SOURCE
#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

static char stack[1 << 16] __attribute__((aligned(16)));
static char storage[1 << 14];
static volatile int steps;

__attribute__((noipa)) static int step(void *unused) {
    steps++;
    return unused != 0;
}

// One place calls it, so that the child meets the hook's hot path.
__attribute__((noipa)) static int take_step(void *unused) {
    int result = step(unused);
    __asm__ volatile("");
    return result;
}

int main(void) {
    int flags = CLONE_VM | CLONE_VFORK | CLONE_SETTLS | SIGCHLD;
    int status;
    take_step(0);
    waitpid(clone(take_step, stack + sizeof stack, flags, 0, 0, storage, 0), &status, 0);
    take_step(0);
    return status != 0 || steps != 3;
}
