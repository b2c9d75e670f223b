// Spends nearly all of its time in the C library, which `render` calls.
#include <stdio.h>
#include <time.h>

static char text[64];

__attribute__((noipa)) void render(int number) {
    snprintf(text, sizeof text, "%f", number * 1.37);
    text[0]++;
}

int main(void) {
    while (clock() < CLOCKS_PER_SEC / 5) {
        for (int i = 0; i < 1000; i++) render(i);
    }
}
