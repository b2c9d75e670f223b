// Calls `target` from threads, children and new images. Each batch of calls prints
// "PID TID FIRST COUNT", so that a test knows every hit to expect.
#define _GNU_SOURCE
#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char *leaf[] = {"./family", "leaf", NULL};
static pthread_t first_thread;
static atomic_int has_handed_over;

__attribute__((noipa)) long target(long x) { return x + 1; }

static void announce(long first, long count) {
    char line[80];
    int length = sprintf(line, "%ld %ld %ld %ld\n", syscall(SYS_getpid), syscall(SYS_gettid), first, count);
    assert(write(1, line, length) == length);
}

static void calls(long first, long count) {
    for (long x = first; x < first + count; x++) assert(target(x) == x + 1);
    announce(first, count);
}

static pthread_t start(void *(*run)(void *), void *with) {
    pthread_t thread;
    assert(pthread_create(&thread, NULL, run, with) == 0);
    return thread;
}

static void reap(pid_t child, int expected) {
    int status;
    assert(child > 0 && waitpid(child, &status, __WALL) == child);
    assert(WIFEXITED(status) && WEXITSTATUS(status) == expected);
}

static void await_input(void) {
    char byte;
    assert(read(0, &byte, 1) >= 0);
}

static void *work(void *unused) { return calls(0, 500), unused; }
static void *work_later(void *unused) { return await_input(), work(unused); }
static int share_memory(void *unused) { return calls(300, 200), 3; }

static void *fork_and_work(void *unused) {
    pid_t child = fork();
    if (child == 0) {
        pthread_join(start(work, NULL), NULL);
        calls(100, 10);
        _exit(1);
    }
    reap(child, 1);
    return unused;
}

static void *fork_later(void *unused) { return work_later(unused), fork_and_work(unused); }

static void *exec_leaf(void *unused) {
    calls(50, 5);
    execv(leaf[0], leaf);
    abort();
}

// Keeps calling while the threads before it end.
static void *work_throughout(void *unused) {
    long count = 0;
    while (!has_handed_over && count < 300000) target(count++);
    announce(0, count);
    return unused;
}

static void *outlive(void *unused) {
    pthread_join(first_thread, NULL);
    return work(unused);
}

static void *outlive_both(void *second) {
    pthread_join((pthread_t)second, NULL);
    has_handed_over = 1;
    // A child's probes are removed when it ends, which must leave ours.
    fork_and_work(NULL);
    usleep(100000);
    return work(NULL);
}

static void *outlive_and_exec(void *unused) { return outlive(unused), exec_leaf(unused); }

static void children(void) {
    static char stack[1 << 16];
    fork_and_work(NULL);
    pthread_join(start(fork_and_work, NULL), NULL);
    pid_t child = vfork();
    if (child == 0) {
        calls(200, 10);
        _exit(2);
    }
    reap(child, 2);
    assert(posix_spawn(&child, leaf[0], NULL, NULL, leaf, environ) == 0);
    reap(child, 7);
    child = clone(share_memory, stack + sizeof stack, CLONE_VM, NULL);
    calls(1000, 200);
    reap(child, 3);
}

int main(int argc, char **argv) {
    const char *mode = argv[1];
    first_thread = pthread_self();
    if (!strcmp(mode, "threads")) {
        pthread_t threads[8];
        for (int i = 0; i < 8; i++) threads[i] = start(work, NULL);
        for (int i = 0; i < 8; i++) pthread_join(threads[i], NULL);
    } else if (!strcmp(mode, "children")) {
        children();
    } else if (!strcmp(mode, "exec")) {
        exec_leaf(NULL);
    } else if (!strcmp(mode, "thread-exec")) {
        pthread_join(start(exec_leaf, NULL), NULL);
    } else if (!strcmp(mode, "main-exits")) {
        start(outlive_both, (void *)start(outlive, NULL));
        start(work_throughout, NULL);
        calls(0, 1000);
        pthread_exit(NULL);
    } else if (!strcmp(mode, "main-exits-exec")) {
        start(outlive_and_exec, NULL);
        pthread_exit(NULL);
    } else if (!strcmp(mode, "running")) {
        pthread_t threads[] = {start(work_later, NULL), start(fork_later, NULL)};
        announce(0, 0);
        for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    } else if (!strcmp(mode, "running-headless")) {
        start(fork_later, NULL);
        announce(0, 0);
        pthread_exit(NULL);
    } else if (!strcmp(mode, "library")) {
        long (*function)(long) = dlsym(dlopen("./family.so", RTLD_NOW), "target");
        for (long x = 0; x < 30; x++) function(x);
        announce(0, 30);
        return 0;
    }
    calls(2000, 20);
    return 7;
}

// x86 kernels refuse to probe a lock prefix.
__asm__(".text\n.globl unfit\nunfit: lock incl (%rdi)\nret");
