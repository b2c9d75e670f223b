#pragma once
#include <time.h>

static inline long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static inline void nap(long microseconds)
{
    struct timespec time = {microseconds / 1000000, microseconds % 1000000 * 1000};
    nanosleep(&time, 0);
}

static inline struct timespec *in_milliseconds(long milliseconds, struct timespec *time)
{
    clock_gettime(CLOCK_REALTIME, time);
    time->tv_sec += (time->tv_nsec / 1000000 + milliseconds) / 1000;
    time->tv_nsec = (time->tv_nsec + milliseconds % 1000 * 1000000) % 1000000000;
    return time;
}
