// Sleeps in each way that another thread can end, and then for a timer while another thread is busy.
// With a FIFO's path, it only waits for a line from that.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : abort())
#define NAMED __attribute__((noinline))

static int pipe_ends[2];
static int sockets[2];
static int counter;
static int watched[2];
static sem_t posted;
static atomic_int round_number;
static atomic_int is_over;
static uint64_t word = 1;

// Returns once the main thread is asleep in that round, or in any for 0.
static void await_sleep(int pid, int round) {
    char path[64];
    char stat[256];
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", pid, pid);
    for (int asleep = 0; asleep < 2;) {
        usleep(2000);
        int is_due = round_number >= round;
        FILE *file = fopen(path, "r");
        CHECK(file && fgets(stat, sizeof stat, file));
        fclose(file);
        asleep = is_due && strstr(stat, ") S ") ? asleep + 1 : 0;
    }
}

#define WAY(name, wait, wake)                          \
    NAMED void await_##name(void) {                    \
        round_number++;                                \
        CHECK(wait);                                   \
    }                                                  \
    NAMED void wake_##name(int round) {                \
        await_sleep(getpid(), round);                  \
        CHECK(wake);                                   \
    }

static int wait_in_epoll(void) {
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    return !epoll_ctl(poller, EPOLL_CTL_ADD, watched[0], &event) && epoll_wait(poller, &event, 1, -1) == 1;
}

WAY(futex, !sem_wait(&posted), !sem_post(&posted))
WAY(pipe, read(pipe_ends[0], &word, 8) == 8, write(pipe_ends[1], &word, 8) == 8)
WAY(tcp, read(sockets[0], &word, 8) == 8, write(sockets[1], &word, 8) == 8)
WAY(eventfd, read(counter, &word, 8) == 8, write(counter, &word, 8) == 8)
WAY(epoll, wait_in_epoll(), write(watched[1], &word, 8) == 8)

NAMED void await_child(void) {
    if (fork() == 0) {
        await_sleep(getppid(), 0);
        _exit(0);
    }
    CHECK(wait(NULL) > 0);
}

NAMED void await_timer(void) {
    for (int turn = 0; turn < 20; turn++) {
        CHECK(!usleep(2000));
    }
}

NAMED void await_stranger(const char *path) {
    CHECK(read(open(path, O_RDWR), &word, 1) == 1);
}

static void *waker(void *unused) {
    wake_futex(1);
    wake_pipe(2);
    wake_tcp(3);
    wake_eventfd(4);
    wake_epoll(5);
    while (!is_over) {
    }
    return unused;
}

static void connect_on_loopback(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!bind(listener, generic, size) && !listen(listener, 1) && !getsockname(listener, generic, &size));
    sockets[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(!connect(sockets[1], generic, size));
    sockets[0] = accept(listener, NULL, NULL);
}

int main(int count, char **arguments) {
    pthread_t thread;
    if (count > 1) {
        dprintf(1, "%d\n", getpid());
        await_stranger(arguments[1]);
        return 0;
    }
    counter = eventfd(0, 0);
    CHECK(!pipe(pipe_ends) && !pipe(watched) && !sem_init(&posted, 0, 0));
    connect_on_loopback();
    pthread_create(&thread, NULL, waker, NULL);
    await_futex();
    await_pipe();
    await_tcp();
    await_eventfd();
    await_epoll();
    await_child();
    await_timer();
    is_over = 1;
    pthread_join(thread, NULL);
}
