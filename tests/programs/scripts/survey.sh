#!/bin/bash
# Runs each example of systemtap-doc on a small workload, and prints "runs" or what stops it.
# It uses kprobes and timers on every CPU, so it belongs in a guest. Its argument is a pattern of names.
# Without one, it fails if fewer than 110 run.
set -u
root=/usr/share/systemtap/examples
libc=$(echo /lib/*-linux-gnu*/libc.so.6)
getenv="process(\"$libc\").function(\"getenv\")"

arguments_of() {
    case $1 in
    general/eventcount) words=(syscall_any) ;;
    general/func_time_stats) words=(syscall.read) ;;
    general/para-callgraph-verbose) words=("$getenv" "$getenv") ;;
    general/callgraph | general/para-callgraph) words=('kernel.function("vfs_read")') ;;
    general/measureinterval) words=('gettimeofday_us()' 'tid()' @sum vm.pagefault vm.pagefault.return) ;;
    general/varwatch) words=('kernel.function("vfs_read")' "\$count") ;;
    general/watchdog) words=(syscall.read syscall.read.return 1000) ;;
    general/sizeof) words=(task_struct) ;;
    general/whythefail) words=("process(\"$libc\")" getenv "\$return == 0") ;;
    profiling/linetimes) words=("process(\"$libc\")" getenv) ;;
    profiling/graphcall) words=("$libc" getenv) ;;
    io/inodewatch*) words=(8 1 100) ;;
    locks/bkl | memory/hw_watch_addr) words=(1) ;;
    memory/hw_watch_sym) words=(vm_dirty_ratio) ;;
    general/pyexample) words=(python3) ;;
    network/netfilter_drop) words=(TCP 1) ;;
    io/traceio2) words=(0x0801) ;;
    io/deviceseeks) words=(sda) ;;
    lwtools/biolatency-nd | lwtools/fslatency-nd | process/errsnoop) words=(1 1) ;;
    network/connect_stat) words=(127.0.0.1) ;;
    process/chng_cpu | process/migrate | process/pstrace_exec) words=(cat) ;;
    process/sigmon) words=(SIGKILL) ;;
    profiling/fntimes) words=('kernel.function("vfs_read")') ;;
    profiling/functioncallcount) words=('vfs_re*') ;;
    *) words=() ;;
    esac
}

workload='cat /proc/version >copy; cat absent; sleep 0.1; kill -s URG $$'
running=0
while read -r path; do
    name=${path#"$root"/}
    name=${name%.stp}
    [[ $name =~ ${1:-} ]] || continue
    arguments_of "$name"
    tapsets=()
    [ ! -d "${path%/*}/tapset" ] || tapsets=(-I "${path%/*}/tapset")
    timeout -k 5 100 tracewright run "${tapsets[@]}" "$path" "${words[@]}" -o printed \
        -- sh -c "$workload" >errors 2>&1 </dev/null
    status=$?
    cause=$(grep -a -m1 '^error' errors)
    [ -n "$cause" ] || [ $status = 0 ] || cause="ended with $status"
    [ -n "$cause" ] || ! grep -aq 'match' errors || cause='runs, though some of what it probes is not here'
    # It gets that far only if an interrupt happens to hit the workload.
    [ "$name" != interrupt/interrupts-by-dev ] || cause="a timer cannot read the kernel's memory"
    echo "$name: ${cause:-runs}"
    [[ ${cause:-runs} != runs* ]] || running=$((running + 1))
done < <(find "$root" -name '*.stp' -not -path '*/tapset/*' | sort)
echo "$running run"
[ $# -gt 0 ] || [ $running -ge 110 ]
