// What only C++ has. Built twice, with and without MAIN, so that the linker has copies to merge.
#include "mock_agent.h"
#include <cstdio>
#include <string>
#include <tracewright.h>
#include <utility>

enum class Size : long long { Small = -1, Huge = 1LL << 40 };

struct Loud {
    ~Loud() { std::puts("temporary destroyed"); }
    const char *text() const { return "alive"; }
};

inline void shared(Size size) { TW_EVENT(cxx, shared, TW_ENUM(size, size, Size::Small, Size::Huge)); }

template <typename T> void generic(T value) {
    TW_EVENT(cxx, generic, TW_I64(first, std::pair<T, int>(value, 0).first), TW_PTR(p, nullptr));
}

void other();

#ifndef MAIN
template <int> void unreachable() { TW_EVENT(dead, code); }
template void unreachable<0>();

void other() {
    shared(Size::Small);
    generic(1);
}
#else
struct Tidy {
    ~Tidy() { TW_SPAN(cxx, tidy); }
};

int main() {
    mock_switch(1);
    other();
    shared(Size::Huge);
    generic(2);
    [] { generic(3L); TW_EVENT(cxx, text, TW_STR(a, Loud().text()), TW_STR(b, std::string(20, 'x').c_str())); }();
    try {
        TW_SPAN(cxx, thrower);
        Tidy tidy;
        throw 1;
    } catch (int) {
    }
}
#endif
