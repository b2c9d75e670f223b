#!/bin/bash
# Runs each example of systemtap-doc on a small workload, and prints "runs" or what stops it.
# It uses kprobes and timers on every CPU, so it belongs in a guest. Its argument is a pattern of names.
set -u
root=/usr/share/systemtap/examples

arguments_of() {
    case $1 in
    general/eventcount) words=(syscall_any) ;;
    general/func_time_stats) words=(syscall.read) ;;
    general/callgraph | general/para-callgraph*) words=('kernel.function("vfs_read")') ;;
    general/measureinterval) words=('gettimeofday_us()' 'tid()' @sum vm.pagefault vm.pagefault.return) ;;
    general/varwatch) words=('kernel.function("vfs_read")' "\$count") ;;
    general/watchdog) words=(syscall.read syscall.read.return 1000) ;;
    general/sizeof) words=(task_struct) ;;
    io/inodewatch*) words=(8 1 100) ;;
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
    [ "$1" != general/para-callgraph-verbose ] || words+=("${words[0]}")
}

workload='cat /proc/version >copy; cat absent; sleep 0.1; kill -s URG $$'
find "$root" -name '*.stp' -not -path '*/tapset/*' | sort | while read -r path; do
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
    echo "$name: ${cause:-runs}"
done
