/* A line that ends in a comment of the form `@name` is one that a test stops at. */
#include <stdio.h>
#define WHOLE __attribute__((noinline))

enum colour { RED = -1, GREEN = 7 };
struct pair { int low; short high; double weight; };
struct wide { long a, b, c; };
struct flags { unsigned a : 3; int b : 7; unsigned long c : 41; };
typedef struct node {
  int id;
  char label[8];
  const char *note;
  struct node *next;
  struct flags flags;
  union { int whole; unsigned char bytes[4]; };
  short grid[2][3];
  enum colour colour;
} node_t;
struct hidden;

extern int shared;
extern struct hidden *secret;
static volatile int twin = 11;
volatile long sink;
__thread int per_thread = 3;
int series[8] = {1, 2, 3, 4, 5, 6, 7, 8};
node_t last = {2, "last", "the end", 0, {1, 1, 1}, {5}, {{0}}, GREEN};
node_t first = {1, "first", "a note", &last, {5, -9, 1099511627777}, {0x01020304},
                {{1, 2, 3}, {4, -5, 6}}, RED};
int other(void);

WHOLE void keep(void *address) { __asm__ volatile("" : : "r"(address) : "memory"); }

WHOLE long scalars(signed char a, unsigned short b, float c, int d, double e, long f, _Bool g,
                   const char *h, int i, short j) {
  static volatile int calls = 40;
  keep(&d);
  calls++;
  return a + b + c + d + e + f + g + *h + i + j;
}

WHOLE struct pair structures(struct pair p, struct wide w, node_t *n, register int after) {
  sink = p.low + p.high + w.a + w.c + n->id + after;
  p.weight += 1;
  return p;
}

WHOLE int changed(int n) {
  n += 5;
  keep(0);
  return n;
}

static inline __attribute__((always_inline)) void through(struct pair *q, int step) {
  step *= 3;
  sink = q->low + step; /* @through */
  sink = step;
  __asm__ volatile("" : : "r"(step) : "memory");
}

WHOLE long locals(int x, long y) {
  const int fixed = -42;
  int triple = x * 3 - 1, half = x / 2, least = x < y ? x : y;
  unsigned shifted = (unsigned)x >> 3;
  struct pair local = {x, 9, 2.5};
  char aligned[64] __attribute__((aligned(64))) = "aligned";
  char sized[-x];
  sized[1] = 77;
  keep(aligned), keep(sized);
  through(&local, x);
  {
    long twin = y + 1;
    sink = twin; /* @block */
    sink = x + y;
  }
  __asm__ volatile("" : : "r"(x), "r"(y) : "memory");
  return twin;
}

int main(void) {
  static volatile int seed = -21;
  sink = scalars(-3, 65000, 1.5f, -70000, -2.25, 1L << 40, 1, "text", -8, -9);
  struct pair p = {seed, -2, 0.5};
  sink = structures(p, (struct wide){10, 20, seed}, &first, seed + 98).low;
  sink = changed(seed) + locals(seed, seed + 1000) + other() + shared + per_thread + !secret;
  return fflush(stdout);
}
