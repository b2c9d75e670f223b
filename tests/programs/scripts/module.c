/* Shaped like a kernel module: functions in several sections, with and without a TOC set-up. */
extern int counter;
extern int elsewhere(int);

int driver_leaf(int x) { return x + 1; }
int driver_count(int x) { return counter += elsewhere(x); }
__attribute__((used)) static int driver_private(int x) { return elsewhere(x) * 3; }
__attribute__((section(".init.text"))) int driver_start(void) { return elsewhere(counter) + 1; }
__attribute__((section(".exit.text"))) void driver_stop(void) { counter = 0; }
