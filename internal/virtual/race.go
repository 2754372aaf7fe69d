//go:build race

package virtual

import "runtime"

// RaceDetector is true in a build with -race.
const RaceDetector = true

// The race detector crashes when two threads run timers of one synctest bubble at
// once (https://go.dev/issue/78156). It finds races on one thread too.
func init() { runtime.GOMAXPROCS(1) }
