// Goroutines call C, which takes a lock and calls back. An argument skips the gate.
package main

/*
#include <pthread.h>
extern long grow(long);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static inline long call_back(long n) {
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	return grow(n);
}
*/
import "C"

import (
	"fmt"
	"io"
	"os"
	"os/exec"
)

// It recurses, so that the runtime has to move the goroutine's stack.
//
//export grow
func grow(n C.long) C.long {
	if n == 0 {
		return 0
	}
	return grow(n-1) + 1
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	if len(os.Args) == 1 {
		check(os.WriteFile(os.Getenv("READY"), nil, 0o644))
		_, err := io.ReadAll(os.Stdin)
		check(err)
	}
	sums := make(chan int)
	for worker := 0; worker < 8; worker++ {
		go func() {
			sum := 0
			for n := 0; n < 1500; n++ {
				sum += int(C.call_back(C.long(n)))
			}
			sums <- sum
		}()
	}
	for worker := 0; worker < 8; worker++ {
		fmt.Println(<-sums)
	}
	output, err := exec.Command("seq", "3").Output()
	check(err)
	fmt.Print(string(output))
}
