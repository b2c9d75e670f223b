/* Included first, this makes a provider claim an interface that does not exist yet. */
#include <lttng/ust-events.h>
#undef LTTNG_UST_PROVIDER_MAJOR
#define LTTNG_UST_PROVIDER_MAJOR 42
