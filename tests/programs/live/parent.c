/* One thread has children that end all the time, and others sleep in a call that any signal fails,
 * even one that is ignored. It ends with its input, and then prints "ok" if none was woken. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

static atomic_int interruptions;

static void *sleep_for_good(void *unused)
{
    struct epoll_event event;
    for (const int poller = epoll_create1(0); epoll_wait(poller, &event, 1, -1);)
        interruptions++;
    return unused;
}

static void *have_children(void *unused)
{
    for (pid_t child; (child = fork()) >= 0; waitpid(child, 0, 0))
        if (child == 0)
            _exit(0);
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, sleep_for_good, 0);
    pthread_create(&thread, 0, sleep_for_good, 0);
    pthread_create(&thread, 0, have_children, 0);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        ;
    printf(interruptions ? "%d interruptions\n" : "ok\n", interruptions);
}
