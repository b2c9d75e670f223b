/* gcc splits `guarded` after its test, and may inline the second half back into the first. */
#include <stdio.h>

volatile int sink;

#define BULK printf("%d\n", sink); printf("%d %d\n", sink, x); printf("%x\n", sink);

void guarded(int x)
{
    if (__builtin_expect(x < 100, 1))
        return;
    BULK BULK BULK
}

/* A function that nothing refers to is never split. */
void (*volatile kept)(int) = guarded;

static inline int descend(int depth)
{
    sink = depth;
    if (depth > 0)
        sink = descend(depth - 1);
    return sink;
}

int main(int argc, char **argv)
{
    return descend(argc);
}
