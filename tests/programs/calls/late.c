/* Makes the calls of main.c through dlopen, or with a second argument through each of two dlmopens. */
#define _GNU_SOURCE
#include <dlfcn.h>

volatile long sink;

int main(int argc, char **argv)
{
    int copies = argc - 1;
    for (int copy = 0; copy < copies; copy++) {
        void *library = copies > 1 ? dlmopen(LM_ID_NEWLM, argv[1], RTLD_NOW) : dlopen(argv[1], RTLD_LAZY);
        long (*demo_a)(long) = dlsym(library, "demo_a"), (*demo_b)(long) = dlsym(library, "demo_b");
        for (long i = 0; i < 10000 / copies; i++)
            sink = demo_a(i) + demo_b(i);
    }
    return 0;
}
