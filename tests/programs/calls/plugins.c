/* With -DPLUGIN=name, a plugin. Without, it loads those that it is given in turn, 500 times over. */
#include <dlfcn.h>
#include <stdio.h>

#ifdef PLUGIN
__attribute__((noipa)) static int PLUGIN(int (*host)(void)) { return host() + 1; }
int run(int (*host)(void)) { return PLUGIN(host) + 1; }
#else
__attribute__((noipa)) int in_host(void) { return 1; }

int main(int argc, char **argv)
{
    int sum = 0;
    for (int round = 0; round < 500; round++)
        for (int i = 1; i < argc; i++) {
            void *plugin = dlopen(argv[i], RTLD_NOW);
            sum += ((int (*)(int (*)(void)))dlsym(plugin, "run"))(in_host);
            dlclose(plugin);
        }
    printf("%d\n", sum);
}
#endif
