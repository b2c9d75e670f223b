// Leaves calls in the way that its argument names. `outer` calls `inner`, which calls the way out.
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <execinfo.h>
#include <pthread.h>
#include <string>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

static volatile long sink;
static int cleanups;
struct Cleanup {
    ~Cleanup() { cleanups++; }
};

extern "C" {
[[gnu::noipa]] void inner(void (*way_out)())
{
    way_out();
    sink = sink + 1;
}

[[gnu::noipa]] void outer(void (*way_out)())
{
    inner(way_out);
    sink = sink + 1;
}
}

static void nothing() {}
static jmp_buf back;
static ucontext_t fiber, *resumer;

static void resume()
{
    ucontext_t here;
    resumer = &here;
    swapcontext(&here, &fiber);
}

static void in_thread(void (*way_out)())
{
    pthread_t thread;
    auto run = [](void *way_out) -> void * {
        Cleanup cleanup;
        outer(reinterpret_cast<void (*)()>(way_out));
        return nullptr;
    };
    pthread_create(&thread, nullptr, run, reinterpret_cast<void *>(way_out));
    pthread_join(thread, nullptr);
}

static void once(const std::string &way)
{
    if (way == "throw") {
        try {
            Cleanup cleanup;
            outer([] { throw 7; });
        } catch (int) {
        }
    } else if (way == "longjmp") {
        if (!setjmp(back))
            outer([] { longjmp(back, 1); });
    } else if (way == "exit") {
        in_thread([] { pthread_exit(nullptr); });
    } else if (way == "cancel") {
        in_thread([] {
            pthread_cancel(pthread_self());
            pause();
        });
    } else if (way == "fiber" || way == "migrate") {
        static char stack[64 << 10];
        getcontext(&fiber);
        fiber.uc_stack = {stack, 0, sizeof stack};
        makecontext(&fiber, [] {
            outer([] { swapcontext(&fiber, resumer); });
            setcontext(resumer);
        }, 0);
        resume();
        outer(nothing);
        way == "fiber" ? resume() : std::thread(resume).join();
    } else if (way == "backtrace") {
        outer([] {
            void *frames[64];
            cleanups += backtrace(frames, 64) >= 6;
        });
    } else if (way == "fork") {
        outer([] {
            if (fork() == 0)
                outer(nothing), _exit(0);
            wait(nullptr);
        });
    } else if (way == "signal") {
        outer([] { raise(SIGUSR1); });
    } else {
        outer(nothing);
    }
}

int main(int, char **argv)
{
    char room[64 << 10];
    stack_t alternate = {room, 0, sizeof room};
    struct sigaction action = {};
    action.sa_handler = [](int) { outer(nothing); };
    action.sa_flags = SA_ONSTACK;
    sigaltstack(&alternate, nullptr);
    sigaction(SIGUSR1, &action, nullptr);
    const std::string way = argv[1];
    for (int i = atoi(argv[2]); i > 0; i--)
        once(way);
    printf("%d cleanups\n", cleanups);
    fflush(stdout);
    if (way == "kill")
        raise(SIGKILL);
}
