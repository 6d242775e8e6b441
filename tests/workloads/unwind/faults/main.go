// Faults in functions that have no frame record at that moment, and naps in each panic. Go's signal
// handler makes up a call there, as it does when it preempts a goroutine at any instruction.
// Then takes a signal, whose handler wakes another thread. No C library is involved.
package main

import (
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

func init() { runtime.LockOSThread() }

func gate(word string) {
	os.Stderr.WriteString(word + "\n")
	os.Stdin.Read(make([]byte, 1))
}

//go:noinline
func nap() {
	recover()
	for left := syscall.NsecToTimespec(100e6); syscall.Nanosleep(&left, &left) != nil; {
	}
}

//go:noinline
func atEntry(p *int) int { return *p }

// Has lowered the stack pointer, and not yet set the frame pointer.
func inPrologue(p *int) int

//go:noinline
func caller(fault int) int {
	defer nap()
	if fault == 0 {
		return atEntry(nil)
	}
	return inPrologue(nil)
}

//go:noinline
func raise() { syscall.Tgkill(os.Getpid(), syscall.Gettid(), syscall.SIGUSR1) }

func main() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	gate("ready")
	caller(0)
	caller(1)
	for i := 0; i < 3; i++ {
		raise()
		<-signals
		nap()
	}
	gate("done")
}
