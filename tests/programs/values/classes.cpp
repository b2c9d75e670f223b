#define WHOLE __attribute__((noinline))
volatile long sink;

namespace shop {
int level = 4;
namespace back { int level = 5, stock = 6; }
struct Root { int root = 1; virtual ~Root() {} };
struct Left : virtual Root { int left = 2, same = 20; };
struct Right : virtual Root { long right = 3; };
struct Till : Left, Right {
  static int opened;
  int same = 30;
  int &level_now = level;
  WHOLE int ring(const int &price, Left &side, bool is_cash);
};
int Till::opened = 7;

int Till::ring(const int &price, Left &side, bool is_cash) {
  sink = price + side.left + is_cash;
  sink = same + back::stock; // @ring
  __asm__ volatile("" : : "r"(&price), "r"(is_cash) : "memory");
  return opened + side.same + price + is_cash;
}
}

int main(int count, char **) {
  shop::Till till;
  int price = count - 100;
  __asm__ volatile("" : : "r"(&till) : "memory");
  return !till.ring(price, till, count);
}
