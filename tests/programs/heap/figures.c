// Each function asks for memory in one way, and its test knows the figures. Build with -fno-builtin.
#define _GNU_SOURCE
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static void
#define CHECK(test) ((test) ? (void)0 : abort())

static void *volatile kept;
static volatile size_t too_much = SIZE_MAX / 4;

SITE churn(void) {
    for (int turn = 0; turn < 1000; turn++) free(kept = malloc(24));
    kept = 0;
}

SITE leak(void) {
    for (int turn = 0; turn < 10; turn++) kept = calloc(10, 100);
}

SITE grow(void) {
    void *block = realloc(NULL, 100);
    for (size_t size = 200; size <= 800; size *= 2) block = realloc(block, size);
    kept = reallocarray(block, 40, 25);
}

SITE align(void) {
    void *block;
    CHECK(posix_memalign(&block, 64, 1) == 0);
    void *others[] = {aligned_alloc(256, 512), memalign(16, 30), valloc(400)};
    for (int index = 0; index < 3; index++) free(others[index]);
    kept = block;
}

SITE fail(void) {
    void *block = malloc(77);
    CHECK(!realloc(block, too_much) && !malloc(too_much) && !calloc(too_much, 16));
    CHECK(posix_memalign(&block, 3, 8) == EINVAL);
    free(NULL);
    errno = 1234;
    free(kept = malloc(0));
    CHECK(errno == 1234);
    kept = block;
}

SITE copy_text(void) { kept = strdup("twelve bytes"); }

// The two are never live together, and only the first is at the peak.
SITE spike(void) {
    free(kept = malloc(8 << 20));
    kept = 0;
}

SITE later(void) {
    free(kept = malloc(5 << 20));
    kept = 0;
}

static void *handed[4][5000];

__attribute__((noinline)) static void *produce(void *places) {
    for (int index = 0; index < 5000; index++) ((void **)places)[index] = malloc(40);
    return 0;
}

// It frees another thread's blocks, whose addresses the others then get.
__attribute__((noinline)) static void *consume(void *places) {
    for (int index = 0; index < 5000; index++) free(realloc(((void **)places)[index], 48 + index % 2 * 400));
    return 0;
}

static void in_threads(void *(*work)(void *)) {
    pthread_t threads[4];
    for (int index = 0; index < 4; index++) pthread_create(&threads[index], 0, work, handed[index]);
    for (int index = 0; index < 4; index++) pthread_join(threads[index], 0);
}

SITE in_child(void *parents) {
    free(parents);
    kept = malloc(333);
}

SITE for_child(void) { kept = malloc(555); }

int main(void) {
    churn();
    leak();
    grow();
    align();
    fail();
    copy_text();
    spike();
    later();
    in_threads(produce);
    in_threads(consume);
    for_child();
    if (fork() == 0) {
        in_child(kept);
        _exit(0);
    }
    wait(0);
    puts("done");
}
