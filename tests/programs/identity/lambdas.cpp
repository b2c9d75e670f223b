// Two lambdas that are inlined, and so have no symbols.
#include "../cpu/burn.h"

int main()
{
    auto parse = []() __attribute__((always_inline)) { BURN(150); };
    auto render = []() __attribute__((always_inline)) { BURN(50); };
    parse();
    render();
}
