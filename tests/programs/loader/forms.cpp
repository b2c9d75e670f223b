// Each place that C++ can put a tracepoint, built once for each MODULE. The inline function and
// the template have the same symbols in all of them. Every event is also printed.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <tracewright.h>

#define TEXT(word) #word
#define NAME(word) TEXT(word)
#define HIT(form, module) \
    TW_EVENT(forms, form, TW_STR(from, module)); \
    dprintf(1, "forms:" #form " %s\n", module)

inline void inline_function(const char *module) { HIT(inline_function, module); }

template <typename T> __attribute__((noinline)) void generic(const char *module)
{
    HIT(generic, module);
}

namespace {
struct Global {
    Global() { HIT(global_constructor, NAME(MODULE)); }
    ~Global() { HIT(global_destructor, NAME(MODULE)); }
} global;

struct PerThread {
    ~PerThread() { HIT(thread_destructor, NAME(MODULE)); }
};

void *in_thread(void *)
{
    thread_local PerThread per_thread;
    return nullptr;
}
}

extern "C" void MODULE()
{
    pthread_t thread;
    inline_function(NAME(MODULE));
    generic<int>(NAME(MODULE));
    generic<double>(NAME(MODULE));
    pthread_create(&thread, nullptr, in_thread, nullptr);
    pthread_join(thread, nullptr);
}

// For --gc-sections to discard.
__attribute__((visibility("hidden"))) void never_called() { HIT(never, NAME(MODULE)); }

#ifdef WITH_MAIN
extern "C" void library();

int main(int, char **argv)
{
    program();
    library();
    int scope = strcmp(argv[1], "global") ? RTLD_LOCAL : RTLD_GLOBAL;
    void *plugin = strcmp(argv[1], "namespace") ? dlopen("./plugin.so", RTLD_NOW | scope)
                                                : dlmopen(LM_ID_NEWLM, "./plugin.so", RTLD_NOW);
    reinterpret_cast<void (*)()>(dlsym(plugin, "plugin"))();
    return dlclose(plugin);
}
#endif
