/* Two functions that a linker may give one body. */
#include "apart.h"

APART void weigh_apples(long grams) { sink = grams; }
APART void weigh_pears(long grams) { sink = grams; }

int main(void)
{
    weigh_apples(1);
    weigh_pears(2);
    weigh_pears(3);
}
