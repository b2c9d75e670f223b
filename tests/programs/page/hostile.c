/* Has one piece of text as its thread's name and its event's field. A test renames `victim` to it. */
#include "../cpu/burn.h"
#include <sys/prctl.h>
#include <tracewright.h>

FRAME void victim(const char *text)
{
    TW_SPAN(bad, span, TW_STR(text, text));
    BURN(100);
    TW_EVENT(bad, event, TW_STR(text, text));
}

int main(int count, char **words)
{
    prctl(PR_SET_NAME, words[count - 1]);
    victim(words[count - 1]);
    return 0;
}
