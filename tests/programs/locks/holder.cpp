// As holder.c, with a std::mutex in an object on the heap.
#include "clock.h"
#include <atomic>
#include <cstdio>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

constexpr int turns = 30;
static std::atomic<long long> waited, brief_turns;

struct Shop {
    virtual ~Shop() = default;
    __attribute__((noinline)) virtual void open() { std::lock_guard<std::mutex> guard(till); }

    __attribute__((noinline)) virtual void hold_long()
    {
        long long start = now();
        std::lock_guard<std::mutex> guard(till);
        waited += now() - start;
        nap(10000);
    }

    __attribute__((noinline)) virtual void hold_briefly()
    {
        long long start = now();
        std::unique_lock<std::mutex> guard(till);
        waited += now() - start;
        brief_turns++;
    }

    std::mutex till;
};

int main()
{
    auto shop = std::make_unique<Shop>();
    shop->open();
    std::atomic<bool> is_over{false};
    std::vector<std::thread> threads;
    for (int i = 0; i < 3; i++)
        threads.emplace_back([&] {
            for (; !is_over; nap(1000))
                shop->hold_briefly();
        });
    for (int i = 0; i < turns; i++, nap(2000))
        shop->hold_long();
    is_over = true;
    for (auto &thread : threads)
        thread.join();
    std::printf("%d %lld %lld\n", turns + 1, brief_turns.load(), waited.load());
}
