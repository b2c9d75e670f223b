/* 100 direct calls, and 10 through a pointer, which on ppc64le take another way in. */
#ifdef __clang__
#define APART __attribute__((noinline, weak))
#else
#define APART __attribute__((noipa))
#endif

long sum;

APART long target(long x)
{
    sum += x;
    return sum;
}

int main(void)
{
    long (*volatile pointer)(long) = target;
    for (long x = 0; x < 100; x++) {
        target(x);
        if (x < 10)
            pointer(x);
    }
    return sum == 4995 ? 0 : 1;
}
