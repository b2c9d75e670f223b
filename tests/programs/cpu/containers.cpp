// Spends its time in the standard containers and in lambdas, whose names are long and much alike.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace shop::inventory {

struct Order {
    std::string customer;
    long cents;
    bool operator<(const Order &other) const { return customer < other.customer; }
};

template <typename Key, typename Value> class Index {
    std::map<Key, std::vector<std::shared_ptr<Value>>> entries;

  public:
    void add(const Key &key, const Value &value) {
        entries[key].push_back(std::make_shared<Value>(value));
    }

    void visit(const std::function<void(const Key &, const Value &)> &visitor) const {
        for (const auto &[key, values] : entries)
            for (const auto &value : values)
                visitor(key, *value);
    }
};

} // namespace shop::inventory

namespace {

using shop::inventory::Index;
using shop::inventory::Order;

std::vector<Order> make_orders(unsigned seed) {
    std::vector<Order> orders;
    std::generate_n(std::back_inserter(orders), 20000, [&seed] {
        seed = seed * 1103515245 + 12345;
        return Order{"customer number " + std::to_string(seed % 3001), seed % 9973};
    });
    return orders;
}

// A merge sort, for a stack that is deep with recursion.
void sort_halves(std::vector<long>::iterator first, std::vector<long>::iterator last) {
    if (last - first < 2)
        return;
    auto middle = first + (last - first) / 2;
    sort_halves(first, middle);
    sort_halves(middle, last);
    std::inplace_merge(first, middle, last);
}

long settle(std::vector<Order> orders) {
    std::sort(orders.begin(), orders.end());
    std::stable_sort(orders.begin(), orders.end(),
                     [](const auto &a, const auto &b) { return a.cents < b.cents; });
    Index<std::string, Order> by_customer;
    Index<long, Order> by_price;
    std::for_each(orders.begin(), orders.end(), [&](const Order &order) {
        by_customer.add(order.customer, order);
        by_price.add(order.cents, order);
    });
    std::unordered_map<std::string, std::set<long>> prices;
    by_customer.visit([&](const auto &name, const Order &order) { prices[name].insert(order.cents); });
    std::vector<long> amounts;
    by_price.visit([&](long cents, const Order &) { amounts.push_back(cents * 31 % 1009); });
    sort_halves(amounts.begin(), amounts.end());
    return std::accumulate(prices.begin(), prices.end(), amounts.back(),
                           [](long sum, const auto &entry) { return sum + entry.second.size(); });
}

} // namespace

int main(int argc, char **argv) {
    long total = 0;
    for (int round = argc > 1 ? atoi(argv[1]) : 1; round > 0; round--)
        total += settle(make_orders(round));
    printf("%ld\n", total);
}
