// Reads one byte as often as its argument says, and prints the nanoseconds that each read took.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int count, char **words) {
    long reads = count > 1 ? atol(words[1]) : 1;
    int zero = open("/dev/zero", O_RDONLY);
    char byte;
    double start = now();
    for (long index = 0; index < reads; index++) {
        if (read(zero, &byte, 1) != 1) {
            return 1;
        }
    }
    printf("%f\n", (now() - start) / reads);
    return 0;
}
