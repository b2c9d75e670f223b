/* Seccomp that kills for any call but those that threads, input and output need. */
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define ALLOW(call) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##call, 0, 1), RETURN(ALLOW)
#ifdef SYS_mmap2
#define ALLOW_MMAP ALLOW(mmap2)
#else
#define ALLOW_MMAP ALLOW(mmap)
#endif

/* `how` is "prctl", "syscall" or "strict". */
static void enter_sandbox(const char *how)
{
    struct sock_filter rules[] = {
        LOAD(nr), ALLOW(read), ALLOW(write), ALLOW(exit), ALLOW(exit_group), ALLOW(clone),
        ALLOW(clone3), ALLOW_MMAP, ALLOW(mprotect), ALLOW(munmap), ALLOW(madvise), ALLOW(brk),
        ALLOW(rt_sigprocmask), ALLOW(rt_sigaction), ALLOW(set_robust_list), ALLOW(rseq),
        ALLOW(getrandom),
        /* libc's futex operations all have a flag, which a wait between processes lacks. */
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_futex, 0, 3), LOAD(args[1]),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, FUTEX_PRIVATE_FLAG, 0, 1), RETURN(ALLOW),
        RETURN(KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    if (!strcmp(how, "prctl"))
        CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter));
    else if (!strcmp(how, "syscall"))
        CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter));
    else
        CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT));
}
