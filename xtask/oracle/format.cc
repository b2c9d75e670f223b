// Formats numbers, texts and containers with the fmt library.
#define FMT_HEADER_ONLY
#include <fmt/printf.h>
#include <fmt/ranges.h>
#include <map>
#include <vector>

int main() {
    std::map<std::string, std::vector<double>> prices;
    for (int number = 1; number < 200; number++) {
        prices[fmt::format("{:*^9x}", number % 17)].push_back(1.0 / number);
        fmt::printf("%5d %.3e %s\n", number, number * 1e9, "tea");
    }
    fmt::print("{}\n{:.40f} {:a}\n", prices, 0.1, 2.5L);
}
