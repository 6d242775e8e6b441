// Spins in small functions, so that samples land in their first and last instructions. Then waits
// at its last gate in Go that C has called, which Go has called.
package main

// void c_outer(void);
import "C"

import (
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

func init() { runtime.LockOSThread() }

//go:noinline
func gate(word string) {
	line := []byte(word + "\n")
	at := unsafe.Pointer(&line[0])
	syscall.RawSyscall(syscall.SYS_WRITE, 2, uintptr(at), uintptr(len(line)))
	for {
		if _, _, err := syscall.Syscall(syscall.SYS_READ, 0, uintptr(at), 1); err != syscall.EINTR {
			return
		}
	}
}

//export backInGo
func backInGo() { gate("done") }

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
	gate("ready")
	spin()
	viaC()
}
