// usage: parked [IDLE [MILLISECONDS]]
//
// Eight goroutines contend for a mutex, while IDLE more stay parked at the end of different chains
// of calls. It prints the mutex's time by Go's block profile, and then the distinct stacks of the
// parked ones by Go's dump of its goroutines.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	mutex    sync.Mutex
	never    = make(chan int)
	full     = make(chan int)
	listener net.Listener
)

func gate(word string) {
	if os.Getenv("WORKLOAD_GATE") != "" {
		fmt.Fprintln(os.Stderr, word)
		os.Stdin.Read(make([]byte, 1))
	}
}

func argument(index int, usual int) int {
	if len(os.Args) > index {
		usual, _ = strconv.Atoi(os.Args[index])
	}
	return usual
}

func receive() { <-never }
func send()    { full <- 1 }
func sleep()   { time.Sleep(time.Hour) }
func accept()  { listener.Accept() }

func choose() {
	select {
	case <-never:
	case full <- 1:
	}
}

type store struct{ end func() }

func (s *store) left(path int)  { s.goOn(path) }
func (s *store) right(path int) { s.goOn(path) }

func (s *store) goOn(path int) {
	if path <= 1 {
		s.end()
	} else if path%2 == 0 {
		s.left(path / 2)
	} else {
		s.right(path / 2)
	}
}

func contend(until time.Time, done *sync.WaitGroup) {
	for time.Now().Before(until) {
		mutex.Lock()
		time.Sleep(2 * time.Millisecond)
		mutex.Unlock()
	}
	done.Done()
}

func mutexNanoseconds() float64 {
	var text bytes.Buffer
	var perSecond, cycles float64

	pprof.Lookup("block").WriteTo(&text, 1)
	for _, record := range strings.Split(text.String(), "\n\n") {
		for _, line := range strings.Split(record, "\n") {
			fmt.Sscanf(line, "cycles/second=%f", &perSecond)
			if strings.Contains(line, " @ ") && strings.Contains(record, "main.contend") {
				number, _ := strconv.ParseFloat(strings.Fields(line)[0], 64)
				cycles += number
			}
		}
	}
	return cycles / perSecond * 1e9
}

// Each frame is a line with its call, and an indented one with its place.
func printParked() {
	dump := make([]byte, 64<<20)
	counts := map[string]int{}

	for _, goroutine := range strings.Split(string(dump[:runtime.Stack(dump, true)]), "\n\n") {
		lines, frames := strings.Split(goroutine, "\n"), []string{}
		for i := 1; i+1 < len(lines) && !strings.HasPrefix(lines[i], "created by"); i += 2 {
			name := lines[i][:strings.LastIndex(lines[i], "(")]
			if strings.HasPrefix(name, "main.") {
				frames = append(frames, name+" ("+path.Base(strings.Fields(lines[i+1])[0])+")")
			}
		}
		if text, _ := json.Marshal(frames); strings.Contains(goroutine, ".goOn(") {
			counts[string(text)]++
		}
	}
	for frames, count := range counts {
		fmt.Printf("{\"frames\": %s, \"count\": %d}\n", frames, count)
	}
}

func main() {
	ends := []func(){receive, send, choose, sleep}
	var done sync.WaitGroup

	listener, _ = net.Listen("unix", "@parked-"+strconv.Itoa(os.Getpid()))
	go (&store{accept}).goOn(1)
	for i := 0; i < argument(1, 256); i++ {
		go (&store{ends[i%len(ends)]}).goOn(64 + i/len(ends)%64)
	}
	runtime.SetBlockProfileRate(1)
	gate("ready")
	until := time.Now().Add(time.Duration(argument(2, 3000)) * time.Millisecond)
	for i := 0; i < 8; i++ {
		done.Add(1)
		go contend(until, &done)
	}
	done.Wait()
	fmt.Printf("{\"mutex_ns\": %.0f}\n", mutexNanoseconds())
	printParked()
	gate("done")
}
