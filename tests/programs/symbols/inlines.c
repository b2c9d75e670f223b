/* Three levels of inlining, and no need for a C library. */
volatile int sink;

static inline __attribute__((always_inline)) void leaf(int n) {
    for (int i = 0; i < n; i++)
        sink += i;
}

static inline __attribute__((always_inline)) void middle(int n) {
    leaf(n);
    sink = 7;
    leaf(sink);
}

static __attribute__((noinline)) void hidden(int n) {
    middle(n);
    sink = 9;
}

int main(int argc, char **argv) {
    hidden(argc);
    middle(argc);
    return 0;
}
