/* What these programs share. Most take a mode as their first argument. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tracewright.h>
#include <unistd.h>

#define MODE(name) (strcmp(argv[1], name) == 0)
#define CHECK(condition) ((condition) ? (void)0 : (perror(#condition), _exit(99)))
/* Emits life:NAME with n from 0 up. */
#define EMIT(name, times) \
    for (int n = 0; n < (times); n++) \
    TW_EVENT(life, name, TW_I32(n, n))
