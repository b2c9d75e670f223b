/* An interpreter whose operations are reached through addresses in data. `increment` falls into
 * `shift`, so a jump over the first would cover the start of the second. */
#include <stdio.h>

__attribute__((noipa)) long interpret(long value, const char *code)
{
    static void *const operations[] = {&&stop, &&increment, &&shift};
    goto *operations[(int)*code++];
increment:
    __asm__ volatile("inc %0" : "+r"(value)); /* The probe goes here. */
shift:
    __asm__ volatile("shl %0" : "+r"(value));
    goto *operations[(int)*code++];
stop:
    return value;
}

int main(void)
{
    printf("%ld\n", interpret(1, "\1\2\2\1"));
}
