/* Counts SIGUSR1 until SIGUSR2 comes, and prints the count. */
#include <signal.h>
#include <stdio.h>

int main(void)
{
    sigset_t both;
    sigemptyset(&both);
    sigaddset(&both, SIGUSR1);
    sigaddset(&both, SIGUSR2);
    sigprocmask(SIG_BLOCK, &both, 0);
    int count = 0;
    do {
        printf("%d\n", count++);
        fflush(stdout);
    } while (sigwaitinfo(&both, 0) == SIGUSR1);
}
