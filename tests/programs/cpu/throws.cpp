// Spends its time throwing through templates and destructors.
#include "burn.h"
#include <stdexcept>
#include <string>

namespace shop {
template <int Depth> struct Till {
    FRAME static int total(const std::string &item) { return Till<Depth - 1>::total(item + "x") + 1; }
};
template <> struct Till<0> {
    FRAME static int total(const std::string &item) { throw std::runtime_error(item); }
};
} // namespace shop

int main()
{
    for (long end = thread_ms() + 1000; thread_ms() < end;)
        try {
            shop::Till<4>::total("a name that is too long to be stored inline");
        } catch (const std::exception &) {
        }
}
