/* Sleeps with the signals of two timers queued and blocked. The first timer has been deleted, and so has
 * the second if there is an argument. It ends with its input, and prints "ok" if nothing else woke it. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* The agent's signal, which libc's functions refuse. */
enum { SIGNAL = 33 };

static int fire_a_timer(void)
{
    struct sigevent event = {.sigev_signo = SIGNAL, .sigev_notify = SIGEV_THREAD_ID};
    const struct itimerspec soon = {.it_value.tv_nsec = 1};
    struct itimerspec left;
    int timer;
    event._sigev_un._tid = gettid();
    syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer);
    syscall(SYS_timer_settime, timer, 0, &soon, 0);
    do {
        usleep(1000);
        syscall(SYS_timer_gettime, timer, &left);
    } while (left.it_value.tv_nsec != 0);
    return timer;
}

int main(int argc, char **argv)
{
    const unsigned long mask = 1UL << (SIGNAL - 1);
    struct epoll_event input = {.events = EPOLLIN};
    const int poller = epoll_create1(0);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &mask, 0, sizeof mask);
    syscall(SYS_timer_delete, fire_a_timer());
    const int second = fire_a_timer();
    if (argc > 1)
        syscall(SYS_timer_delete, second);
    epoll_ctl(poller, EPOLL_CTL_ADD, 0, &input);
    puts(epoll_wait(poller, &input, 1, -1) == 1 ? "ok" : "interrupted");
}
