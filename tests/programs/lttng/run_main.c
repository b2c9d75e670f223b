/* Loads a library, calls its `main` and unloads it. */
#include <dlfcn.h>

int main(int argc, char **argv)
{
    void *library = argc == 2 ? dlopen(argv[1], RTLD_NOW) : 0;
    if (!library)
        return 1;
    return ((int (*)(void))dlsym(library, "main"))() || dlclose(library);
}
