package ephemeral

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/presencenode/presence-node/internal/proto/transfer"
)

// largestAtOnce is how many payloads of the greatest size a dataset sends at a time, and how
// many it receives. Half of them can be one client's, or wait for one reader.
const largestAtOnce = 4

// A pool is memory that the calls of one dataset share.
type pool struct {
	use string // for errors

	mu     sync.Mutex
	budget *transfer.Budget
	freed  chan struct{} // closed when some is; nil while nobody waits for that
}

func newPool(use string, bytes int) *pool { return &pool{use: use, budget: transfer.NewBudget(bytes)} }

// tryTake returns what gives the memory back, or else a channel to wait on.
func (p *pool) tryTake(client string, size int) (release func(), freed <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.budget.Take(client, size) {
		return func() { p.give(client, size) }, nil
	}
	if p.freed == nil {
		p.freed = make(chan struct{})
	}
	return nil, p.freed
}

func (p *pool) give(client string, size int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.budget.Give(client, size); p.freed != nil {
		close(p.freed)
		p.freed = nil
	}
}

// take waits for memory, and fails with [ErrBusy] if ctx ends first.
func (p *pool) take(ctx context.Context, client string, size int) (release func(), err error) {
	for {
		release, freed := p.tryTake(client, size)
		if release != nil {
			return release, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: %w", p.full(), ctx.Err())
		}
	}
}

func (p *pool) takeWithin(ctx context.Context, wait time.Duration, client string, size int) (release func(), err error) {
	if release, _ := p.tryTake(client, size); release != nil {
		return release, nil // with no timer
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if release, err = p.take(ctx, client, size); err != nil {
		return nil, p.full()
	}
	return release, nil
}

func (p *pool) full() error {
	return fmt.Errorf("%w: the %s are at their limit of %d bytes, or half that for one client", ErrBusy, p.use, p.budget.Limit())
}
