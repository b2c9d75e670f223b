/* The least that a library function can do. */
long callee(long n) { return n * 3 + 1; }
