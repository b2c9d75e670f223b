/* Runs each plugin in turn. Before a path, `memfd` loads a copy and `unlink` deletes the file. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        char copy[64], *path = argv[i];
        int deletes = !strcmp(path, "unlink");
        if (deletes) {
            path = argv[++i];
        } else if (!strcmp(path, "memfd")) {
            int memory = memfd_create("plugin", 0);
            sendfile(memory, open(argv[++i], O_RDONLY), 0, 1 << 24);
            sprintf(path = copy, "/proc/self/fd/%d", memory);
        }
        void *plugin = dlopen(path, RTLD_NOW);
        if (deletes)
            unlink(path);
        ((void (*)(void))dlsym(plugin, "run"))();
        dlclose(plugin);
    }
    return 0;
}
