/* One call of each function, with arguments of every kind. */
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __clang__
#define APART __attribute__((noinline, weak))
#else
#define APART __attribute__((noipa))
#endif

enum { PAGE = 1 << 16 }; /* a whole number of pages, whatever their size */
enum color { RED, GREEN = -2 };
struct point { double x, y; };
struct large { long words[4]; };
typedef const char *name;

APART short take_integers(signed char a, unsigned short b, int c, bool d, enum color e, __INT64_TYPE__ f, int g, name h)
{
    return -(d + (a && b && c && e && f && g && h));
}
APART double take_floats(float a, int b, double c) { return a + b + c; }
APART struct large take_structures(struct point a, struct large b, int c, double d, long double e, int f)
{
    b.words[0] = a.x + c + d + e + f;
    return b;
}
APART const char *take_text(const char *text, void *pointer) { return pointer ? text : NULL; }
APART void take_nothing(void) {}

int main(void)
{
    char *page = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page + PAGE, PAGE);
    take_integers(-1, 65535, -3, true, GREEN, 1LL << 40, 7, "stack");
    take_floats(0.5f, 2, -1.25);
    take_structures((struct point){1, 2}, (struct large){{3}}, 4, 5.5, 6, 7);
    take_text("tea\n\x1b", (void *)0x10);
    take_text("longer than eight", NULL);
    take_text((char *)8, NULL);
    take_text(memcpy(page + PAGE - 3, "end", 3), NULL);
    take_text(NULL, NULL);
    take_nothing();
    puts("done");
}
