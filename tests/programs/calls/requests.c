/* Serves 200 requests, of which number 150 is slow, and then waits in `rest` for a line of input. */
#include "../cpu/burn.h"
#include <stdio.h>

static volatile int sink;

__attribute__((noipa)) void usual_work(void) { BURN(1) sink++; }
__attribute__((noipa)) void rare_work(void) { BURN(300) sink++; }
__attribute__((noipa)) void serve(int n) { n == 150 ? rare_work() : usual_work(), sink++; }
__attribute__((noipa)) void rest(void) { puts("resting"), fflush(stdout), getchar(), sink++; }

int main(void)
{
    for (int n = 0; n < 200; n++)
        serve(n);
    rest();
    return 0;
}
