// A coroutine and an OpenMP region, whose bodies compilers move into functions of their own.
#include "../cpu/burn.h"
#include <coroutine>

struct Task {
    struct promise_type {
        Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        void return_void() {}
        void unhandled_exception() {}
    };
    std::coroutine_handle<promise_type> handle;
};

__attribute__((noinline)) Task brew()
{
    BURN(50);
    co_await std::suspend_always{};
    BURN(50);
}

__attribute__((noinline)) void grind()
{
#pragma omp parallel num_threads(2)
    BURN(50);
}

Task (*volatile start)() = brew;

int main()
{
    for (Task task = start(); !task.handle.done();)
        task.handle.resume();
    grind();
}
