/* clang drops what these do not need, and keeps their symbols. */
static volatile long sink;

__attribute__((noinline)) static long scale(long unused, long amount, long factor)
{
    sink = amount * factor;
    return amount + 1;
}

int main(int argc, char **argv)
{
    for (long turn = 0; turn < argc; turn++)
        scale(turn + 1, turn + 20, turn + 300);
}
