// The forms of `new` and `delete`, with figures that the test knows. Build with -fno-builtin.
#include <cstdint>
#include <cstdlib>
#include <new>
#include <vector>

#define SITE extern "C" __attribute__((noinline)) void

struct alignas(128) Wide {
    char bytes[256];
};
struct Narrow {
    char bytes[24];
};

static void *volatile kept;
static volatile std::size_t too_much = SIZE_MAX / 4;

template <typename T> __attribute__((always_inline)) inline T *keep(T *block) {
    kept = block;
    return block;
}

SITE plain() {
    for (int turn = 0; turn < 100; turn++) delete keep(new Narrow);
    delete[] keep(new Narrow[10]);
    keep(new (std::nothrow) Narrow);
}

SITE wide() {
    delete keep(new Wide);
    delete[] keep(new (std::nothrow) Wide[3]);
    keep(new Wide[2]);
}

SITE container() {
    std::vector<int> numbers;
    numbers.reserve(1000);
    keep(numbers.data());
}

SITE throwing() {
    try {
        keep(new char[too_much]);
        std::abort();
    } catch (const std::bad_alloc &) {
    }
}

// It is deeper than the call that has thrown.
SITE after_throwing() {
    volatile char depth[4096] = {};
    keep(new char[99 + depth[0]]);
}

int main(int count, char **) {
    plain();
    wide();
    container();
    // One allocator ends the program, and does not throw.
    if (count == 1) throwing();
    after_throwing();
}
