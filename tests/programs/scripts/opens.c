/* Makes system calls that a probe in the kernel can tell from all others.
 *
 *   opens          100 calls each in the first thread, a second thread and a child
 *   opens few      3 calls, each after a call of `before`
 *   opens wait     as the first, between two lines of input, saying when it is ready and done
 *   opens noise    says that it is ready, and makes calls for ever
 *   opens flood    20,000 calls
 *   opens stat     1 call that fails
 *   opens sleep    40 threads sleep at the same time
 */
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { NO_FOLDER = -4242, SLEEPERS = 40 };

/* On the stack, so that the name is in a page that is resident. */
static void open_one(int number) {
    char name[32];
    snprintf(name, sizeof name, "file-%d", number);
    openat(NO_FOLDER, name, O_WRONLY);
}

static void *open_many(void *count) {
    for (long i = 0; i < (long)count; i++) open_one(i);
    return NULL;
}

static void open_in_family(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, open_many, (void *)100);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        open_many((void *)100);
        _exit(0);
    }
    open_many((void *)100);
    wait(NULL);
}

static pthread_barrier_t all_started;

static void *sleep_a_while(void *unused) {
    pthread_barrier_wait(&all_started);
    sleep(3);
    return unused;
}

static void sleep_together(void) {
    pthread_t threads[SLEEPERS];
    pthread_barrier_init(&all_started, NULL, SLEEPERS);
    for (int i = 0; i < SLEEPERS; i++) pthread_create(&threads[i], NULL, sleep_a_while, NULL);
    for (int i = 0; i < SLEEPERS; i++) pthread_join(threads[i], NULL);
}

volatile int latest;

__attribute__((noinline)) void before(int number) { latest = number; }

static void say(const char *word) {
    puts(word);
    fflush(stdout);
}

int main(int argc, char **argv) {
    const char *mode = argc > 1 ? argv[1] : "";
    char line[16];
    if (!strcmp(mode, "few")) {
        for (int i = 0; i < 3; i++) before(i), open_one(i);
    } else if (!strcmp(mode, "wait")) {
        say("ready");
        if (fgets(line, sizeof line, stdin)) open_in_family();
        say("done");
        return fgets(line, sizeof line, stdin) != NULL;
    } else if (!strcmp(mode, "noise")) {
        for (say("ready");; usleep(5000)) open_one(0);
    } else if (!strcmp(mode, "flood")) {
        open_many((void *)20000);
    } else if (!strcmp(mode, "stat")) {
        char name[] = "file";
        fstatat(NO_FOLDER, name, &(struct stat){0}, 0);
    } else if (!strcmp(mode, "sleep")) {
        sleep_together();
    } else {
        open_in_family();
    }
}
