/* Takes away what a tracer might lean on. Then loads ./one.so's tracepoints, starts a thread and
 * forks, each of which needs something new of the agent. */
#include "life.h"
#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

enum { FILES = 64, NOBODY = 65534 };

static void *in_thread(void *unused)
{
    EMIT(thread, 5000);
    return unused;
}

int main(int argc, char **argv)
{
    const char *path = "./one.so";
    pthread_t thread;
    struct stat file;
    EMIT(before, 10);
    if (MODE("descriptors")) {
        CHECK(!close_range(3, ~0u, 0));
        for (int fd = 3; fd < FILES; fd++)
            CHECK(open("reused", O_RDWR | O_CREAT, 0666) == fd);
    } else if (MODE("chdir")) {
        CHECK(!chdir("bin"));
        path = "../one.so";
    } else if (MODE("chroot")) {
        CHECK(geteuid() == 0 || !unshare(CLONE_NEWUSER));
        CHECK(!chroot("."));
    } else if (MODE("unprivileged")) {
        /* Anyone but root gives up what there is to give up by leaving the user namespace. */
        CHECK(geteuid() == 0 ? !setgid(NOBODY) && !setuid(NOBODY) : !unshare(CLONE_NEWUSER));
    }
    void *plugin = dlopen(path, RTLD_NOW);
    CHECK(plugin);
    ((void (*)(int))dlsym(plugin, "plugin_run"))(10);
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        EMIT(child, 10);
        return 0;
    }
    wait(NULL);
    for (int fd = 3; MODE("descriptors") && fd < FILES; fd++)
        CHECK(!fstat(fd, &file) && file.st_size == 0);
    return argc < 2;
}
