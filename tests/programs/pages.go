// Two call paths that keep known amounts of Go's heap resident.
package main

import "runtime"

//go:noinline
func fill(bytes int) []byte {
	block := make([]byte, bytes)
	for at := 0; at < bytes; at += 4096 {
		block[at] = 1
	}
	return block
}

//go:noinline
func large() []byte { return fill(96 << 20) }

//go:noinline
func small(done chan []byte) { done <- fill(48 << 20) }

func main() {
	first := large()
	done := make(chan []byte)
	go small(done)
	runtime.KeepAlive(<-done)
	runtime.KeepAlive(first)
}
