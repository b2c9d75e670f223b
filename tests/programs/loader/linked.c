/* Emits one event, and has whatever it was linked with emit ten. */
#include <tracewright.h>

void plugin_run(int times);

int main(void)
{
    TW_EVENT(host, hit, TW_I32(n, 0), TW_STR(from, "host"));
    plugin_run(10);
    return 0;
}
