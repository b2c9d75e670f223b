// Parses a document with toml++, and prints it in each of the library's formats.
#include <iostream>
#include <toml++/toml.h>

int main() {
    std::string text = "title = \"shop\"\nopened = 2020-05-27T07:32:00Z\n";
    for (int number = 0; number < 100; number++) {
        text += "[[order]]\nid = " + std::to_string(number) + "\nitems = ['tea', 1.5, { size = 0x10 }]\n";
    }
    const toml::table shop = toml::parse(text);
    std::cout << shop << toml::json_formatter{shop} << toml::yaml_formatter{shop};
}
