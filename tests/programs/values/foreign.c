/* Every parameter is used, so that DWARF says where each one arrives. */
struct two { int a, b, c; };
struct big { long a[5]; };
volatile long long whole;
volatile double real;
volatile float single;

void integers(signed char a, long long b, unsigned short c, int *d) {
  whole = a, whole = b, whole = c, whole = (long)d;
}

void mixed(float a, int b, double c, float d, long e) {
  single = a, whole = b, real = c, single = d, whole = e;
}

void after_small(struct two s, int a) { whole = a, whole = s.a; }

struct three_floats { float x, y[2]; };
struct four_doubles { double a[4]; };
struct unlike_floats { float x; double y; };
struct two_words { int a, b; };

void after_floats(float a, struct three_floats s, double b, int c) {
  single = a, single = s.y[1], real = b, whole = c;
}

void after_doubles(struct four_doubles s, double a, int b) { real = s.a[3], real = a, whole = b; }

void after_unlike_floats(int a, struct unlike_floats s, float b) { whole = a, real = s.y, single = b; }

void after_two_words(int a, struct two_words s, int b) { whole = a, whole = s.b, whole = b; }

struct four_doubles with_floats_as_result(int a, double b) {
  whole = a, real = b;
  return (struct four_doubles){{1}};
}

struct big with_result(int a, int b) {
  whole = a, whole = b;
  return (struct big){{1}};
}

long eleventh(long a, long b, long c, long d, long e, long f, long g, long h, long i, long j,
              long k) {
  return k;
}

struct fields { unsigned char tag; unsigned a : 3; int b : 11; struct fields *next; short row[3]; };
struct fields tail = {1, 2, 3, 0, {4, -5, 6}}, head = {9, 5, -300, &tail, {0}};
