// Throws through the C library and through a thread.
#include <cstdio>
#include <cstdlib>
#include <future>
#include <stdexcept>

static int refuse(const void *, const void *) {
    throw std::runtime_error("refused");
}

static int sort_in_vain() {
    int numbers[] = {3, 1, 2};
    std::qsort(numbers, 3, sizeof(int), refuse);
    return numbers[0];
}

int main() {
    try {
        std::async(std::launch::async, sort_in_vain).get();
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
}
