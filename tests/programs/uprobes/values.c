// Hands `target` values and pointers, good and bad, and prints a semaphore.
#include <assert.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 4096 };

__attribute__((section(".probes"))) volatile unsigned short semaphore;
const unsigned char known[] = {0x81, 0x82, 0x83, 0x84, 0x85, 0x86, 0x87, 0x88, 0x89, 0x8a};

__attribute__((noipa)) void target(const void *first, unsigned long second) {}

// Gives each register its DWARF number plus 100.
void set_registers(void);
__asm__(".text\n.globl set_registers, registers_set\nset_registers:\n"
        ".irp r, rbx, rbp, r12, r13, r14, r15\npush %\\r\n.endr\npush $107\nn = 100\n"
        ".irp r, rax, rdx, rcx, rbx, rsi, rdi, rbp\nmov $n, %\\r\nn = n + 1\n.endr\n"
        ".irp r, 8, 9, 10, 11, 12, 13, 14, 15\nmov $100 + \\r, %r\\r\n.endr\n"
        "registers_set:\n.irp r, rax, r15, r14, r13, r12, rbp, rbx\npop %\\r\n.endr\nret");

static void pointers(void) {
    char *pages = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *edge = pages + PAGE;
    assert(mprotect(edge, PAGE, PROT_NONE) == 0);
    target("hello, world", 0);
    target("", 0);
    target("exactly sixteen!", 0);
    target("just seventeen...", 0);
    target(memcpy(edge - 4, "end", 4), 0);
    target(memcpy(edge - 4, "open", 4), 0);
    target(edge, 0);
    target(NULL, 0);
    target((void *)0xffffffff81000000, 0);
}

static void untouched(void) {
    for (int call = 0; call < 3; call++) {
        char *file = mmap(NULL, 32 * PAGE, PROT_READ, MAP_PRIVATE, open("long", O_RDONLY), 0);
        target(file + PAGE - 2, 0);
    }
}

int main(int argc, char **argv) {
    if (!strcmp(argv[1], "pointers")) {
        pointers();
    } else if (!strcmp(argv[1], "untouched")) {
        untouched();
    } else if (!strcmp(argv[1], "registers")) {
        set_registers();
    } else if (!strcmp(argv[1], "numbers")) {
        for (int i = 2; i < argc; i += 2)
            target((void *)strtoul(argv[i], NULL, 10), strtoul(argv[i + 1], NULL, 10));
    } else {
        // For each line of input: the semaphore, and whether the code is as it was built.
        unsigned char first_byte = strtoul(argv[2], NULL, 10);
        while (getchar() != EOF) {
            target(known, 0);
            printf("%d %s\n", semaphore, *(volatile unsigned char *)target == first_byte ? "clean" : "probed");
            fflush(stdout);
        }
    }
}
