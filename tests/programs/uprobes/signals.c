// Checks that its signals, stops and children's statuses are as they would be untraced.
#define _GNU_SOURCE
#include <assert.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static volatile long received;

__attribute__((noipa)) long target(long x) { return x + 1; }

static void on_queued(int signal, siginfo_t *info, void *context) {
    assert(info->si_code == SI_QUEUE && info->si_pid == getpid());
    assert(info->si_value.sival_int == received);
    received = target(received);
}

static void queue(int count) {
    for (int i = 0; i < count; i++) {
        long before = received;
        assert(sigqueue(getpid(), SIGRTMIN, (union sigval){.sival_int = before}) == 0);
        assert(received == before + 1);
    }
}

static int status_of(pid_t child, int flags) {
    int status;
    assert(waitpid(child, &status, flags) == child);
    return status;
}

static void job_control(void) {
    volatile long *progress = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    while (child == 0) ++*progress, usleep(100);
    // An orphaned group would ignore SIGTSTP.
    setpgid(child, child);
    for (int round = 0; round < 4; round++) {
        int signal = round % 2 ? SIGTSTP : SIGSTOP;
        kill(child, signal);
        int status = status_of(child, WUNTRACED);
        assert(WIFSTOPPED(status) && WSTOPSIG(status) == signal);
        long when_stopped = *progress;
        usleep(20000);
        assert(*progress == when_stopped);
        kill(child, SIGCONT);
        assert(WIFCONTINUED(status_of(child, WCONTINUED)));
        while (*progress == when_stopped) usleep(100);
    }
    kill(child, SIGTERM);
    assert(WTERMSIG(status_of(child, 0)) == SIGTERM);
}

static void *in_thread(void *unused) { return target(0), unused; }
static void *exit_at_once(void *unused) { _exit(9); }

// Everything that stops for a tracer, until the input ends.
static void storm(void) {
    while (poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, 0) == 0) {
        queue(200);
        pthread_t thread;
        assert(pthread_create(&thread, NULL, in_thread, NULL) == 0);
        pthread_join(thread, NULL);
        pid_t child = fork();
        if (child == 0) execl("./signals", "./signals", "race", NULL);
        assert(status_of(child, 0) == 9 << 8);
    }
}

int main(int argc, char **argv) {
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_queued, .sa_flags = SA_SIGINFO}, NULL);
    if (!strcmp(argv[1], "storm")) {
        storm();
    } else if (!strcmp(argv[1], "race")) {
        pthread_t thread;
        pthread_create(&thread, NULL, exit_at_once, NULL);
        pthread_exit(NULL);
    } else if (!strcmp(argv[1], "raise")) {
        raise(atoi(argv[2]));
    } else {
        queue(300);
        job_control();
    }
    puts("fine");
    return 5;
}
