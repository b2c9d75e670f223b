struct hidden { long before; int code; };
static struct hidden kept = {1, 99};
struct hidden *secret = &kept;
int shared = -12;
static volatile int twin = 22, lone = 33;

int other(void) { return twin + lone + shared; }
