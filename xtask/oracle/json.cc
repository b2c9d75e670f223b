// Parses, changes and prints a document with nlohmann's JSON library.
#include <iostream>
#include <nlohmann/json.hpp>

int main() {
    nlohmann::json orders;
    for (int number = 0; number < 200; number++) {
        orders.push_back({{"id", number}, {"price", number / 8.0}, {"items", {"tea", "jam", nullptr}}});
    }
    auto copy = nlohmann::json::parse(orders.dump(2));
    copy[7]["items"].erase(1);
    std::cout << nlohmann::json::diff(orders, copy) << '\n';
    return nlohmann::json::from_cbor(nlohmann::json::to_cbor(copy)) != copy;
}
