/* paths MODE ROUNDS: reaches a tracepoint along random paths of calls. Each event spells out its own
 * path, with a letter for each function, outermost first. MODE says where the paths start.
 * With -DSLEEPS it also sleeps at each event. */
#define _GNU_SOURCE
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tracewright.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, noipa))
#define LONGEST 12

struct path {
    char letters[LONGEST + 1];
    unsigned seed;
    int events_left;
};

typedef void step(struct path *, int depth);
static step via_a, via_b, via_c, via_d;
static int rounds;
static _Atomic unsigned seeds;
/* Setting it after a call keeps the caller on the stack. */
static volatile int last_step;

/* Goes deeper, or fires an event, several times over. So paths share some of their outer frames. */
static inline __attribute__((always_inline)) void go_on(struct path *path, int depth, char letter) {
    static step *const steps[] = {via_a, via_b, via_c, via_d};
    path->letters[depth++] = letter;
    while (path->events_left > 0 && rand_r(&path->seed) % 3 != 0) {
        if (depth < LONGEST && rand_r(&path->seed) % 2 == 0) {
            steps[rand_r(&path->seed) % 4](path, depth);
        } else {
            path->events_left--;
            TW_EVENT(paths, end, TW_STRN(path, path->letters, depth));
#ifdef SLEEPS
            usleep(1);
#endif
        }
    }
}

/* The first two have frames of one size, so that only their return addresses tell them apart. */
static KEPT void via_a(struct path *path, int depth) { go_on(path, depth, 'a'); }
static KEPT void via_b(struct path *path, int depth) { go_on(path, depth, 'b'); }

/* Its frame has a size of its own each time, and is found by the frame pointer. */
static KEPT void via_c(struct path *path, int depth) {
    volatile char *room = alloca(16 + 16 * (rand_r(&path->seed) % 3));
    room[0] = 0;
    go_on(path, depth, 'c');
    room[1] = 0;
}

/* Its frame is larger than a page. */
static KEPT void via_d(struct path *path, int depth) {
    volatile char room[4200];
    room[0] = 0;
    go_on(path, depth, 'd');
    room[1] = room[0];
}

static KEPT void wander(int events) {
    struct path path = {.seed = ++seeds, .events_left = events};
    while (path.events_left > 0) via_a(&path, 0);
}

/* The pauses keep a long run small. */
static void *in_rounds(void *events) {
    for (int round = 0; round < rounds; round++) {
        wander((int)(size_t)events);
        usleep(2000);
    }
    return NULL;
}

static void on_signal(int number) {
    wander(3);
    last_step = number;
}

static void on_fiber(void) {
    in_rounds((void *)100);
    last_step = 0;
}

static void in_library(void) { wander(100); }

/* Returns where the library's function was. */
static void *through_library(const char *name) {
    void *library = dlopen(name, RTLD_NOW);
    if (!library) exit(1);
    void (*call_back)(void (*)(void)) = dlsym(library, "call_back");
    for (int round = 0; round < rounds; round++) {
        call_back(in_library);
        usleep(2000);
    }
    dlclose(library);
    return call_back;
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    const char *mode = argv[1];
    rounds = atoi(argv[2]);
    if (!strcmp(mode, "threads")) {
        /* There are more of them than the agent has walkers. */
        pthread_t threads[48];
        for (int index = 0; index < 48; index++) pthread_create(&threads[index], NULL, in_rounds, (void *)4);
        for (int index = 0; index < 48; index++) pthread_join(threads[index], NULL);
    } else if (!strcmp(mode, "signals")) {
        signal(SIGALRM, on_signal);
        ualarm(100, 100);
        in_rounds((void *)100);
        ualarm(0, 0);
    } else if (!strcmp(mode, "fiber")) {
        static ucontext_t fiber, back;
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){.ss_sp = malloc(1 << 18), .ss_size = 1 << 18};
        fiber.uc_link = &back;
        makecontext(&fiber, on_fiber, 0);
        swapcontext(&back, &fiber);
    } else if (!strcmp(mode, "forks")) {
        in_rounds((void *)50);
        int is_parent = fork() != 0;
        in_rounds((void *)50);
        if (is_parent) wait(NULL);
    } else if (!strcmp(mode, "twins")) {
        /* The two meet their call sites in different orders. */
        int is_parent = fork() != 0;
        seeds = is_parent ? 0 : 1000;
        in_rounds((void *)50);
        if (is_parent) wait(NULL);
    } else if (!strcmp(mode, "libraries")) {
        void *first = through_library("./libfirst.so");
        if (through_library("./libsecond.so") != first) return 3;
    } else if (!strcmp(mode, "bursts")) {
        in_rounds((void *)2000);
    } else {
        return 2;
    }
    return 0;
}
