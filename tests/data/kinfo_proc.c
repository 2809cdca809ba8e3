// The source of kinfo_proc.bin, which is the data section of this file as compiled for macOS:
//
//     zig cc -target aarch64-macos -c kinfo_proc.c
//     llvm-objcopy --dump-section __DATA,__data=kinfo_proc.bin kinfo_proc.o
#include <signal.h>
#include <sys/sysctl.h>

struct kinfo_proc table[] = {
    {
        .kp_proc = {
            .p_starttime = {1700000000, 250},
            .p_stat = SRUN,
            .p_pid = 501,
            .p_sigignore = sigmask(SIGINT),
            .p_sigcatch = sigmask(SIGTERM),
        },
        .kp_eproc = {.e_ppid = 400, .e_pgid = 500},
    },
    {
        .kp_proc = {.p_starttime = {1700000001, 0}, .p_stat = SZOMB, .p_pid = 70000},
        .kp_eproc = {.e_ppid = 501, .e_pgid = 70000},
    },
};
