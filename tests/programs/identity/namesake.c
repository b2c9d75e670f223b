/* It is built as two files, each with a static `step`. */
#include "apart.h"

APART static void step(int turn) { sink = turn * TURNS; }

void ENTRY(void)
{
    for (int turn = 0; turn < TURNS; turn++)
        step(turn);
}
