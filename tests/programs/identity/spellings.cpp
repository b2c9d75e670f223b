// Names that version 1 of the format has in other spellings.
#include "apart.h"
#include <utility>

template <int size> APART void fill(void (*)(int), decltype(nullptr)) { sink = size; }
template <class... Items> APART void pack(Items &&...) { sink = 1; }
APART void plain(int cents) { sink = cents; }

void (*volatile swap_longs)(long &, long &) = std::swap<long>;

int main()
{
    long first = 1, second = 2;
    fill<3>(plain, nullptr);
    pack(first, 'c');
    plain(4);
    swap_longs(first, second);
}
