// Functions whose names overlap, and functions that a compiler makes several symbols of.
#include "apart.h"
#include <string>
#include <utility>

namespace shop {
struct Till {
    APART void ring(int cents) { sink = cents; }
    APART void ring(const char *item) { sink = *item; }
};

template <class Amount> APART void refund(Amount amount) { sink = amount; }
} // namespace shop

APART void serve()
{
    auto greet = []() APART { sink = 1; };
    for (int customer = 0; customer < 7; customer++)
        greet();
}

APART void serve_again() { sink = 2; }

// Its result gives its symbol an ABI tag.
APART std::string receipt() { return "paid"; }

struct Shelf {
    APART virtual ~Shelf() { sink = 3; }
};

struct Rack : virtual Shelf {
    APART ~Rack() override { sink = 4; }
};

void (*volatile swap_longs)(long &, long &) = std::swap<long>;
Shelf *volatile shelf;

int main()
{
    shop::Till till;
    long first = 1, second = 2;
    till.ring(5);
    till.ring("tea");
    shop::refund(1);
    shop::refund(2L);
    serve();
    serve_again();
    receipt();
    swap_longs(first, second);
    shelf = new Rack;
    delete shelf;
}
