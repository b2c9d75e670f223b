/* Emits one event, then loads each plugin in turn and has it emit ten. */
#include <dlfcn.h>
#include <stdio.h>
#include <tracewright.h>

int main(int argc, char **argv)
{
    void (*previous)(int) = NULL;
    TW_EVENT(host, hit, TW_I32(n, 0), TW_STR(from, "host"));
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        if (!plugin)
            return puts(dlerror()), 1;
        void (*run)(int) = dlsym(plugin, "plugin_run");
        run(10);
        if (run == previous)
            puts("same address");
        previous = run;
        dlclose(plugin);
    }
    return 0;
}
