/* Embeds CPython, and runs its command line from a function of its own. */
#include <Python.h>

static __attribute__((noinline)) int run_plugin(int count, char **arguments)
{
    volatile int status = Py_BytesMain(count, arguments);
    return status;
}

int main(int count, char **arguments)
{
    volatile int status = run_plugin(count, arguments);
    return status;
}
