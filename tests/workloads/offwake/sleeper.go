// Go has frame pointers and no .eh_frame, and keeps its function names when it is stripped.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

const nap = 300 * time.Millisecond

// On return from a system call a thread may wait for Go's scheduler, on another stack. So its time
// under doze lies between what it asked for and what passed.
type bed struct {
	count       int
	asked, wall time.Duration
}

// time.Sleep would park the goroutine, and leave the thread's wait to the scheduler.
//
//go:noinline
func (b *bed) doze() {
	began := time.Now()
	left := syscall.NsecToTimespec(int64(nap))
	for b.count++; syscall.Nanosleep(&left, &left) != nil; b.count++ {
	}
	b.asked += nap
	b.wall += time.Since(began)
}

//go:noinline
func night(b *bed) {
	for i := 0; i < 3; i++ {
		b.doze()
	}
}

// The runtime preempts with SIGURG, which would end a nap before its timer does.
func blockPreemption() {
	const sigBlock = 0
	set := uint64(1) << (syscall.SIGURG - 1)
	if _, _, err := syscall.RawSyscall6(syscall.SYS_RT_SIGPROCMASK, sigBlock,
		uintptr(unsafe.Pointer(&set)), 0, unsafe.Sizeof(set), 0, 0); err != 0 {
		panic(err)
	}
}

func gate(word string) {
	if os.Getenv("WORKLOAD_GATE") != "" {
		fmt.Fprintln(os.Stderr, word)
		fmt.Scanln()
	}
}

func main() {
	var b bed
	runtime.LockOSThread()
	blockPreemption()
	gate("ready")
	night(&b)
	fmt.Printf(`{"program":%q,"scene":"sleep","pid":%d,"tid":%d,"state":"S","kernel":"nanosleep",`+
		`"stack":"...;main.(*bed).doze;main.night;main.main;runtime.main;<root>",`+
		`"count":%d,"ns":%d,"least_ns":%d,"waker":{"kind":"timer"}}`+"\n",
		filepath.Base(os.Args[0]), os.Getpid(), syscall.Gettid(), b.count, b.wall, b.asked)
	gate("done")
}
