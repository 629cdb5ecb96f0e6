// Calls C's malloc from goroutines whose stacks grow, and keeps some blocks in Go's own heap.
package main

// #include <stdlib.h>
// __attribute__((noinline)) void *from_go(size_t size) { void *volatile block = malloc(size); return block; }
import "C"

import (
	"fmt"
	"sync"
	"unsafe"
)

var kept [8][]unsafe.Pointer

//go:noinline
func descend(depth int) int {
	var frame [256]byte
	if depth == 0 {
		C.free(C.from_go(100))
		return 0
	}
	return descend(depth-1) + int(frame[depth%256])
}

func main() {
	var group sync.WaitGroup
	for i := range kept {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			for depth := 0; depth < 100; depth++ {
				descend(depth * 10)
			}
			kept[i] = append(kept[i], C.from_go(1000))
		}(i)
	}
	group.Wait()
	fmt.Println("intact")
}
