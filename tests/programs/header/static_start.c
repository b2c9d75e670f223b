/* With AGENT: an image that prints a line if it is started as the ABI says. Otherwise: a static
 * program with the earliest constructor that a program may have. */
#ifdef AGENT
void start(char *image, char **environment, char *block) {
    int is_sound = image[1] == 'E' && environment[0] && (unsigned long)block % 16 == 0;
    for (int at = 0; at < 512; at++) is_sound &= block[at]++ == 0;
    long call = 1;
    if (is_sound)
        __asm__ volatile("syscall" : "+a"(call) : "D"(1), "S"("agent\n"), "d"(6) : "rcx", "r11");
}
#else
#define TRACEWRIGHT_STATIC
#include <errno.h>
#include <stdio.h>
#include <tracewright.h>

__attribute__((constructor(101))) static void early(void) { printf("errno %d\n", errno); }

int main(void) { return 0; }
#endif
