/* The least that a library function can do. */
long callee(long n) { return n * 3 + 1; }

/* LD_PROFILE passes over a library that has no PLT of its own. */
long twice(long n) { return callee(callee(n)); }
