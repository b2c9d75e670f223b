/* Members of every kind, as C and as C++. The second call has a bad pointer. */
#include <stdbool.h>
#include <stddef.h>

struct line { short count; const char *item; struct line *next; };
#ifdef __cplusplus
struct stamped { __INT64_TYPE__ stamp; };
struct order : stamped {
#else
struct order {
    __INT64_TYPE__ stamp;
#endif
    signed char small;
    bool is_paid;
    int debt : 5;
    unsigned flags : 11;
    __INT64_TYPE__ wide : 40;
    union { int number; unsigned short half; };
    struct { int x, y; } place;
    char note[8];
    struct __attribute__((packed)) { char pad[5]; __INT64_TYPE__ odd; } packed;
    struct line lines[3], *last;
};

#ifdef __cplusplus
extern "C"
#endif
__attribute__((noinline, weak)) void take(int first, const struct order *order, char **words)
{
    __asm__ volatile("" : : "r"(first), "r"(order), "r"(words) : "memory");
}

int main(int count, char **words)
{
    static struct order order;
    order.stamp = 1LL << 50, order.small = -7, order.is_paid = true;
    order.debt = -9, order.flags = 2001, order.wide = -(1LL << 38);
    order.number = -65535, order.place.y = 12, order.packed.odd = -123456789012345;
    order.note[0] = 'o', order.note[1] = 'k';
    order.lines[1].count = -3, order.lines[2].item = "tea";
    order.lines[1].next = &order.lines[2], order.last = &order.lines[1];
    take(count, &order, words);
    order.last = NULL;
    take(count, &order, words);
}
