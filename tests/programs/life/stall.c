/* Stops the recorder, its parent, while as many threads as the argument says come and go. */
#include "life.h"

static void *nothing(void *unused)
{
    return unused;
}

int main(int argc, char **argv)
{
    TW_EVENT(life, main);
    CHECK(!kill(getppid(), SIGSTOP));
    for (int i = atoi(argv[argc - 1]); i > 0; i--) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, NULL, nothing, NULL) && !pthread_join(thread, NULL));
    }
    return kill(getppid(), SIGCONT);
}
