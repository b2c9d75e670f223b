/* A library that passes the call on to a plugin which only its own RUNPATH leads to. */
#include <dlfcn.h>

void plugin_run(int times)
{
    void *plugin = dlopen("hidden.so", RTLD_NOW);
    if (plugin)
        ((void (*)(int))dlsym(plugin, "plugin_run"))(times);
}
