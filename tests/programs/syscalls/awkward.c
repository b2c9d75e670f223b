// System calls that are hard to trace. The first argument picks a case.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), exit(1)))

static int ends[2];
static sigjmp_buf way_out;
static char bytes[4096];

// Waits until the thread sleeps in a read of our pipe.
static void await_read(long tid) {
    char path[64];
    char wanted[32];
    char text[32] = "";
    sprintf(path, "/proc/%ld/syscall", tid);
    int length = sprintf(wanted, "%d 0x%x ", SYS_read, ends[0]);
    while (strncmp(text, wanted, length) != 0) {
        int file = open(path, O_RDONLY);
        CHECK(pread(file, text, sizeof text - 1, 0) > 0);
        close(file);
        usleep(1000);
    }
}

static void *interrupt(void *thread) {
    await_read(getpid());
    pthread_kill((pthread_t)thread, SIGUSR1);
    return NULL;
}

static void feed(int signal) {
    (void)signal;
    CHECK(write(ends[1], "x", 1) == 1);
}

static void jump(int signal) {
    siglongjmp(way_out, signal);
}

// Reads `size` bytes from the empty pipe, while `handler` interrupts.
static long interrupted_read(void (*handler)(int), int flags, size_t size) {
    pthread_t thread;
    CHECK(pipe(ends) == 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = flags}, NULL);
    pthread_create(&thread, NULL, interrupt, (void *)pthread_self());
    long result = sigsetjmp(way_out, 1) ? -2 : read(ends[0], bytes, size);
    pthread_join(thread, NULL);
    return result;
}

static void signals(void) {
    CHECK(interrupted_read(feed, SA_RESTART, 101) == 1);
    CHECK(interrupted_read(feed, 0, 102) == -1);
    CHECK(interrupted_read(jump, 0, 103) == -2);
}

static _Atomic long reader_tid;

static void *read_for_ever(void *size) {
    reader_tid = gettid();
    return (void *)read(ends[0], bytes, (size_t)size);
}

static pthread_t start_reader(size_t size) {
    pthread_t thread;
    reader_tid = 0;
    pthread_create(&thread, NULL, read_for_ever, (void *)size);
    while (!reader_tid) {
        usleep(1000);
    }
    await_read(reader_tid);
    return thread;
}

static void *replace_process(void *unused) {
    execl("/bin/true", "true", "from a thread", NULL);
    return unused;
}

static void endings(void) {
    void *result;
    CHECK(pipe(ends) == 0);
    pthread_t thread = start_reader(104);
    pthread_cancel(thread);
    pthread_join(thread, &result);
    CHECK(result == PTHREAD_CANCELED);
    if (vfork() == 0) {
        _exit(7);
    }
    CHECK(wait(NULL) > 0);
    start_reader(105);
    pthread_create(&thread, NULL, replace_process, NULL);
    pthread_join(thread, NULL);
}

__attribute__((noinline)) static long own_getppid(void) {
#if defined(__x86_64__)
    long result = SYS_getppid;
    __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
    return result;
#elif defined(__aarch64__)
    register long number __asm__("x8") = SYS_getppid;
    register long result __asm__("x0");
    __asm__ volatile("svc 0" : "=r"(result) : "r"(number) : "memory");
    return result;
#else
    return syscall(SYS_getppid);
#endif
}

static void arguments(void) {
    long page = getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages + page, page);
    CHECK(open(strcpy(pages + page - 8, "/at-end"), O_RDONLY | O_NOFOLLOW) < 0);
    CHECK(syscall(SYS_chdir, 0x1234) < 0);
    CHECK(chdir(memset(bytes, 'n', sizeof bytes - 1)) < 0);
    CHECK(syscall(999, 1, 2, 3) < 0);
    CHECK(own_getppid() > 0);

    int file = open("name", O_CREAT | O_RDWR | O_TRUNC, 0644);
    CHECK(write(file, "/untouched", 11) == 11);
    CHECK(rmdir(mmap(NULL, page, PROT_READ, MAP_PRIVATE, file, 0)) < 0);

    struct sockaddr_in address = {AF_INET, htons(0), {htonl(INADDR_LOOPBACK)}, {0}};
    CHECK(bind(socket(AF_INET, SOCK_DGRAM, 0), (struct sockaddr *)&address, sizeof address) == 0);

    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fsync, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EROFS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    CHECK(fsync(file) < 0 && errno == EROFS);
}

// Writes 1,111 bytes to sub/data, and copies 500 of them to copy.
static void files(char *self) {
    int folder = open("sub", O_RDONLY | O_DIRECTORY);
    int file = openat(folder, "data", O_CREAT | O_RDWR | O_TRUNC, 0644);
    CHECK(write(file, bytes, 1) == 1);
    int twin = dup(file);
    close(file);
    CHECK(writev(twin, (struct iovec[]){{bytes, 4}, {bytes, 6}}, 2) == 10);
    if (fork() == 0) {
        CHECK(write(twin, bytes, 100) == 100);
        dup2(twin, 20);
        execl(self, self, "inherit", NULL);
    }
    CHECK(wait(NULL) > 0);
    CHECK(chdir("sub") == 0);
    int copy = open("../copy", O_CREAT | O_WRONLY | O_TRUNC, 0644);
    CHECK(sendfile(copy, twin, &(off_t){0}, 500) == 500);
}

__attribute__((noinline)) static void read_often(long count) {
    int zero = open("/dev/zero", O_RDONLY);
    while (count-- > 0) {
        CHECK(read(zero, bytes, 1) == 1);
    }
}

static void wait_for_input(void) {
    int poller = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    CHECK(epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event) == 0);
    dprintf(1, "ready\n");
    while (epoll_pwait(poller, &event, 1, -1, NULL) == 1) {
        if (read(0, bytes, sizeof bytes) <= 0) {
            return;
        }
        dprintf(1, "heard\n");
    }
    CHECK(!"the wait was interrupted");
}

int main(int count, char **words) {
    const char *name = count > 1 ? words[1] : "";
    if (strcmp(name, "signals") == 0) {
        signals();
    } else if (strcmp(name, "endings") == 0) {
        endings();
    } else if (strcmp(name, "arguments") == 0) {
        arguments();
    } else if (strcmp(name, "files") == 0) {
        files(words[0]);
    } else if (strcmp(name, "inherit") == 0) {
        CHECK(write(20, bytes, 1000) == 1000);
    } else if (strcmp(name, "wait") == 0) {
        wait_for_input();
    } else {
        read_often(atol(name));
    }
    return 0;
}
