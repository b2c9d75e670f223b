/* USDT marks, one of them behind its semaphore. */
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore, shop_closed_semaphore;
short stock[] = {5, -6, 7};

int main(int count, char **words)
{
    int guarded = 0;
    for (int id = 0; id < 2 + count; id++) {
        if (shop_order_semaphore) {
            guarded++;
            STAP_PROBE4(shop, order, -id, "tea", stock[id], 1LL << 40);
        }
    }
    STAP_PROBE(shop, closed);
    fprintf(stderr, "guarded %d of %s\n", guarded, words[0]);
}
