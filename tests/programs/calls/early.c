/* Makes the calls of main.c from the earliest constructor that a module can have. */
long demo_a(long), demo_b(long);
volatile long sink;

__attribute__((constructor(101))) static void early(void)
{
    for (long i = 0; i < 10000; i++)
        sink = demo_a(i) + demo_b(i);
}
