/* gcc makes a copy of `scaled` that takes only its second parameter. */
extern char **environ;
static char *replaced[] = {"A=1", 0};

static __attribute__((noinline)) int scaled(int factor, int value) { return factor * value; }

int main(int count, char **arguments) {
  environ = replaced;
  __asm__ volatile("" : : : "memory");
  return scaled(7, count) == scaled(7, !!arguments);
}
