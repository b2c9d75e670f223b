// Calls `tick` a known number of times along three paths, for the tests of shaping:
//
//   main > load > decode (inlined) > tick    3 times the argument
//   main > save > tick                       2 times
//   main > save > bsearch > compare > tick   once
#include <stdlib.h>

static volatile int ticks;

__attribute__((noipa)) void tick(void) { ticks++; }

static inline __attribute__((always_inline)) void decode(void) {
    tick();
    ticks++;
}

__attribute__((noipa)) void load(int count) {
    for (int i = 0; i < count; i++) decode();
}

__attribute__((noipa)) int compare(const void *key, const void *item) {
    tick();
    return key != item;
}

__attribute__((noipa)) void save(void) {
    // Through a pointer, the call reaches the C library and not the copy in its header.
    __typeof__(bsearch) *volatile search = bsearch;
    int item = 0;
    tick();
    tick();
    ticks += search(&item, &item, 1, sizeof item, compare) != NULL;
}

int main(int argc, char **argv) {
    load(3 * atoi(argv[argc - 1]));
    save();
    return ticks == 0;
}
