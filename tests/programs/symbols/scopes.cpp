// Inlined functions with and without linkage names.
#define INLINE inline __attribute__((always_inline))
volatile int sink;

namespace shop {
namespace {
INLINE void tally(int n) { sink = sink + n; }
}

struct Cart {
    INLINE void add(int n) { tally(n); }
};

template <typename T> __attribute__((noinline)) T checkout(T n) {
    Cart().add(n);
    return sink;
}
}

int main(int argc, char **) { return shop::checkout(argc); }
