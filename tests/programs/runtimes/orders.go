// Orders spends its time in known stacks: in Go, in C that Go has called, and in Go that C has called.
package main

// void spin_in_c(void);
// void call_go(void);
import "C"

import (
	"runtime"
	"syscall"
	"time"
)

var sink uint64

// mix is small enough to be inlined.
func mix(value uint64) uint64 {
	return value*6364136223846793005 + value>>7 + 1
}

//go:noinline
func hash(rounds int) {
	value := sink
	for i := 0; i < rounds; i++ {
		value = mix(mix(value))
	}
	sink = value
}

//go:noinline
func checkout() {
	hash(100_000)
}

//go:noinline
func invoice() {
	C.spin_in_c()
}

//go:noinline
func audit() {
	C.call_go()
}

//export fromC
func fromC() {
	hash(100_000)
}

// interrupt keeps sending the signal by which Go preempts, so that samples fall into its handler.
func interrupt(thread int) {
	for {
		syscall.Tgkill(syscall.Getpid(), thread, syscall.SIGURG)
		syscall.Nanosleep(&syscall.Timespec{Nsec: 20_000}, nil)
	}
}

func main() {
	runtime.LockOSThread()
	go interrupt(syscall.Gettid())
	for start := time.Now(); time.Since(start) < time.Second; {
		checkout()
		invoice()
		audit()
	}
}
