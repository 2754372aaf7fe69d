package tasks

import "sync"

// A Guard is the lock around a machine of the core. What the machine wants done in
// another layer is queued with Later, and runs in that order once the lock is free,
// so that no lock is held across a layer. Its zero value is ready.
type Guard struct {
	mu      sync.Mutex
	queue   []func()
	running bool // a goroutine is working through the queue
}

// Lock takes the lock.
func (g *Guard) Lock() { g.mu.Lock() }

// Later queues a call, which must not block for long. It needs the lock.
func (g *Guard) Later(call func()) { g.queue = append(g.queue, call) }

// Unlock frees the lock and makes the queued calls, unless another goroutine is
// making them already. A call may take the lock again.
func (g *Guard) Unlock() {
	if !g.running {
		g.running = true
		for len(g.queue) > 0 {
			calls := g.queue
			g.queue = nil
			g.mu.Unlock()
			for _, call := range calls {
				call()
			}
			g.mu.Lock()
		}
		g.running = false
	}
	g.mu.Unlock()
}

// UnlockAndWait is Unlock, and returns only once every call queued so far has been
// made. A queued call must not use it.
func (g *Guard) UnlockAndWait() {
	if !g.running {
		g.Unlock()
		return
	}
	done := make(chan struct{})
	g.Later(func() { close(done) })
	g.Unlock()
	<-done
}
