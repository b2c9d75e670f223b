// One stage of a pipeline: it computes for a while, and then copies its input.
#include <stdio.h>
#include <time.h>

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 10) {
        for (volatile int i = 0; i < 100000; i++) {}
    }
    for (int byte; (byte = getchar()) != EOF;) putchar(byte);
}
