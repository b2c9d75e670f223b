/* The sections and symbols of a module with LTTng tracepoints, with no need of a C library, so
 * that it builds for any architecture. With -DOLD, those of LTTng before 2.13. */
#ifdef OLD
#define TABLE "__tracepoints_ptrs"
#define NAMES(event) "far:" event
#define OPENED __tracepoint_registered
#else
#define TABLE "lttng_ust_tracepoints_ptrs"
#define NAMES(event) sizeof(struct point), "far", event
#define OPENED lttng_ust_tracepoint_registered
#endif

struct point {
#ifndef OLD
    unsigned size;
    const char *provider;
#endif
    const char *name;
    int state;
    void *probes;
    int *provider_mark;
    const char *signature;
};

/* One is reached through a symbol's relocation, the other through a relative one. */
struct point up = {NAMES("up"), 0, 0, 0, "int, n, const char *, from"};
static struct point down = {NAMES("down"), 0, 0, 0, ""};
__attribute__((section(TABLE), used)) static struct point *table[] = {&up, &down};

volatile int OPENED;
const int lttng_ust__probe_desc___near = 1;

__attribute__((constructor(200))) static void early(void) { OPENED = 0; }
__attribute__((constructor)) static void lttng_ust__tracepoints__init(void) { OPENED += 1; }
__attribute__((constructor)) static void lttng_ust__tracepoints__ptrs_init(void) { OPENED += 2; }
