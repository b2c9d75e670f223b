/* Under --gc-sections, `unused` keeps its DWARF at address 0, and is long enough to cover main. */
volatile int sink;

static inline __attribute__((always_inline)) void padding(void) { __asm__(".skip 65536"); }

void unused(void) { padding(); }

static inline __attribute__((always_inline)) void store(void) { sink = 1; }

int main(void) { store(); return 0; }
