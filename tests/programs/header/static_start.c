/* With AGENT: an image that prints a line if it is started as the ABI says. Otherwise: a static
 * program with the earliest constructor that a program may have. */
#ifdef AGENT
#include <sys/syscall.h>

/* The image has no libc. */
static void print(const char *text, long length) {
#if defined(__x86_64__)
    long call = SYS_write;
    __asm__ volatile("syscall" : "+a"(call) : "D"(1), "S"(text), "d"(length) : "rcx", "r11");
#elif defined(__aarch64__)
    __asm__ volatile("mov x0, 1\nmov x1, %0\nmov x2, %1\nmov x8, %2\nsvc 0"
                     : : "r"(text), "r"(length), "i"(SYS_write) : "x0", "x1", "x2", "x8");
#elif defined(__powerpc64__)
    __asm__ volatile("li 3, 1\nmr 4, %0\nmr 5, %1\nli 0, %2\nsc"
                     : : "r"(text), "r"(length), "i"(SYS_write)
                     : "r0", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "cr0",
                       "ctr", "xer");
#else
    __asm__ volatile("mov r0, #1\nmov r1, %0\nmov r2, %1\nmov r7, %2\nsvc 0"
                     : : "r"(text), "r"(length), "i"(SYS_write) : "r0", "r1", "r2", "r7");
#endif
}

void start(char *image, char **environment, char *block) {
    int is_sound = image[1] == 'E' && environment[0] && (unsigned long)block % 16 == 0;
    for (int at = 0; at < 512; at++) is_sound &= block[at]++ == 0;
    if (is_sound) print("agent\n", 6);
}
#else
#define TRACEWRIGHT_STATIC
#include <errno.h>
#include <stdio.h>
#include <tracewright.h>

__attribute__((constructor(101))) static void early(void) { printf("errno %d\n", errno); }

int main(void) { return 0; }
#endif
