package relay

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/libp2p/go-libp2p/core/network"
)

type pipeStream struct {
	network.Stream
	pipe *io.PipeReader
}

func (s pipeStream) Read(p []byte) (int, error) { return s.pipe.Read(p) }
func (s pipeStream) Reset() error               { return s.pipe.Close() }

// backUp sends data on a slowed stream, of which one byte is read. It returns once nothing moves.
func backUp(t *testing.T, data []byte, inAll *atomic.Int64) *readAhead {
	var slowed atomic.Bool
	slowed.Store(true)
	out, in := io.Pipe()
	go func() {
		_, err := in.Write(data)
		in.CloseWithError(err)
	}()
	r := newReadAhead(pipeStream{pipe: out}, &slowed, inAll)
	check(r.Read(make([]byte, 1)))(t)
	synctest.Wait()
	return r
}

func TestReadingAheadIsBoundedAndLosesNothing(t *testing.T) {
	for others, want := range map[int64]int64{0: maxAhead, maxAheadInAll: 0} {
		synctest.Test(t, func(t *testing.T) {
			data := make([]byte, 3*maxAhead)
			rand.Read(data)
			var inAll atomic.Int64
			inAll.Store(others)
			r := backUp(t, data, &inAll)
			if ahead := inAll.Load() - others; ahead < want || ahead > want+chunkBytes {
				t.Errorf("beside %d bytes it reads %d ahead, want %d", others, ahead, want)
			}
			if rest := check(io.ReadAll(r))(t); !bytes.Equal(rest, data[1:]) || inAll.Load() != others {
				t.Errorf("%d bytes of %d arrive, and %d stay counted", len(rest)+1, len(data), inAll.Load()-others)
			}
		})
	}
}

func TestAResetFreesWhatWasReadAhead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var inAll atomic.Int64
		r := backUp(t, make([]byte, 3*maxAhead), &inAll)
		_ = r.Reset()
		synctest.Wait()
		if _, err := r.Read(make([]byte, 1)); !errors.Is(err, network.ErrReset) || inAll.Load() != 0 {
			t.Errorf("a read gives %v, and %d bytes stay counted", err, inAll.Load())
		}
	})
}
