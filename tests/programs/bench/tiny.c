#include <tracewright.h>

int main(void) {
    TW_EVENT(x, ran);
    return 0;
}
