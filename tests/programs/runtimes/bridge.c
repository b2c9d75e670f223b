/* The C that shop.py calls. */
#include <stdlib.h>

void call_back(void (*callback)(void))
{
    callback();
    /* That was no tail call. */
    __asm__ volatile("");
}

void allocate_for_a_while(void)
{
    for (int i = 0; i < 1000; i++) {
        void *volatile block = malloc(64);
        free(block);
    }
}
