// Sleeps in Go that C has called, which Go has called. Then spins in small functions, so that
// samples land in their first and last instructions.
package main

// void c_outer(void);
import "C"

import (
	"syscall"
	"time"
)

//export backInGo
func backInGo() {
	left := syscall.NsecToTimespec(int64(200 * time.Millisecond))
	for syscall.Nanosleep(&left, &left) != nil {
	}
}

//go:noinline
func viaC() { C.c_outer() }

//go:noinline
func leaf(n int) int { return n + 1 }

//go:noinline
func inner(n int) int { return leaf(n) + 1 }

//go:noinline
func outer(n int) int { return inner(n) + 1 }

//go:noinline
func spin() (n int) {
	for cpuTime() < 400*time.Millisecond {
		for i := 0; i < 100000; i++ {
			n = outer(n)
		}
	}
	return n
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano())
}

func main() {
	viaC()
	spin()
}
