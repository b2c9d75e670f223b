#define TRACEPOINT_CREATE_PROBES
#define TRACEPOINT_DEFINE
#include "old.h"

int main(void)
{
    tracepoint(old, hit, 1);
    return 0;
}
