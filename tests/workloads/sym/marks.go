// Prints what mark.h describes, with the runtime's own traceback as the truth.
package main

import (
	"fmt"
	"os"
	"runtime"
)

//go:noinline
func mark(depth int) {
	pcs := make([]uintptr, 8)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	fmt.Printf("%#x", pcs[0]-1)
	for ; depth > 0; depth-- {
		frame, _ := frames.Next()
		fmt.Printf("\t%s@%d", frame.Function, frame.Line)
	}
	fmt.Println()
}

type cart struct{}

func inner() {
	mark(3)
}

func (*cart) middle() {
	inner()
}

//go:noinline
func outer(c *cart) {
	c.middle()
}

func main() {
	outer(&cart{})
	mark(1)
	fmt.Println()
	_, _ = os.Stdin.Read(make([]byte, 1))
}
