// Tests find lines by the words in their comments.
#include <cstdio>

template <class F> __attribute__((always_inline)) inline void both(F f, int x)
{
    f(x);
    f(x + 7);
}

int main(int argc, char **)
{
    auto show = [](int x) __attribute__((always_inline)) {
        std::printf("%d\n", x); // in the lambda
    };
    both(show, argc);
    return std::puts("done") < 0; // after the lambda
}
