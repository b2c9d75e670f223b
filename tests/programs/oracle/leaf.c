/* Is never run: tests make up samples of it. */
__attribute__((noipa)) int leaf(void) { return 1; }

int caller(void) { return leaf() + 1; }
