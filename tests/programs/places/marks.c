/* Marks whose arguments are in registers, in memory and constant. It needs no C library. */
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

#define SEMAPHORE __attribute__((section(".probes"), used)) unsigned short
SEMAPHORE shop_sizes_semaphore, shop_memory_semaphore, shop_bare_semaphore, shop_gone_semaphore;

int table[8];

void sizes(signed char a, unsigned short b, int c, long long d)
{
    STAP_PROBE5(shop, sizes, a, b, c, d, -5);
}

void memory(int *pointer, long index)
{
    STAP_PROBE3(shop, memory, pointer[2], pointer[index], table[1]);
    STAP_PROBE(shop, bare);
}

void gone(void)
{
    STAP_PROBE(shop, gone);
}
