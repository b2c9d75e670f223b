// Answers each line of its input in a worker thread, and leaks a little for one request in ten.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SITE __attribute__((noinline)) static void

static char *sessions[4096];
static void *volatile kept;

SITE parse(void) {
    for (int part = 0; part < 20; part++) free(kept = malloc(100 + 300 * part));
    kept = 0;
}

// The table is full before any recorder comes, so it frees blocks that none has seen.
SITE renew_session(long request) {
    free(sessions[request % 4096]);
    sessions[request % 4096] = strdup("a session that is replaced in its turn");
}

SITE remember_failure(void) { kept = malloc(4000); }

static void *serve(void *unused) {
    long request = 0;
    while (request < 4096) renew_session(request++);
    puts("ready");
    for (char line[32]; fgets(line, sizeof line, stdin); puts("done")) {
        for (long count = atol(line); count > 0; count--, request++) {
            parse();
            renew_session(request);
            if (request % 10 == 0) remember_failure();
        }
    }
    return unused;
}

int main(void) {
    pthread_t worker;
    setvbuf(stdout, 0, _IOLBF, 0);
    pthread_create(&worker, 0, serve, 0);
    pthread_join(worker, 0);
}
