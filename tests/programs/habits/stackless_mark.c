/* A mark in the middle of a context switch, where the stack pointer holds a number. */
#include <sys/sdt.h>

int main(void)
{
    long spare = 42;
    __asm__ volatile("xchg %0, %%rsp\n" STAP_PROBE_ASM(fiber, hop, 8@%%rsp)
                     ".skip 8, 0x90\n xchg %0, %%rsp"
                     : "+r"(spare));
}
