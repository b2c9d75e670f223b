/* One thread has children that end all the time, and others sleep in a call that any signal fails,
 * even one that is ignored. It ends with its input, and then prints "ok" if none was woken. */
#include <pthread.h>
#include <signal.h>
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
    /* The thread is busy when each ends, and has a stack that takes a while to sample. */
    volatile char ballast[200000] = {0};
    for (pid_t child; (child = fork()) >= 0;) {
        if (child == 0)
            _exit(ballast[0]);
        while (waitpid(child, 0, WNOHANG) == 0)
            ;
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, 0, sleep_for_good, 0);
    pthread_create(&thread, 0, sleep_for_good, 0);
    pthread_create(&thread, 0, have_children, 0);
    /* Or the kernel would choose this thread first. */
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    pthread_sigmask(SIG_BLOCK, &children, 0);
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        ;
    printf(interruptions ? "%d interruptions\n" : "ok\n", interruptions);
}
