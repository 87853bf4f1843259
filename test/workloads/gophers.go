// A leaf without a frame under a known caller, and then enough garbage to keep the scheduler's own
// stacks busy.
package main

import "time"

var sink int
var garbage [][]*int

//go:noinline
func cold() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//go:noinline
func caller() {
	cold()
	sink++
}

func main() {
	for i := 0; i < 150; i++ {
		caller()
	}
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
		garbage = append(garbage[:len(garbage)%1000], make([]*int, 100))
	}
}
