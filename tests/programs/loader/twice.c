/* Loads one plugin into two new namespaces. The second copy outlives the first. */
#define _GNU_SOURCE
#include <dlfcn.h>

static void run(void *plugin) { ((void (*)(int))dlsym(plugin, "plugin_run"))(10); }

int main(int argc, char **argv)
{
    void *first = dlmopen(LM_ID_NEWLM, argv[argc - 1], RTLD_NOW);
    void *second = dlmopen(LM_ID_NEWLM, argv[argc - 1], RTLD_NOW);
    if (!first || !second || first == second)
        return 1;
    run(first);
    run(second);
    dlclose(first);
    run(second);
    return 0;
}
