package jsonfile

import (
	"errors"
	"io/fs"
	"testing"
	"testing/synctest"
	"time"
)

func TestAFileInUseIsWaitedForButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		errInUse := errors.New("in use")
		inUse := func(err error) bool { return errors.Is(err, errInUse) }
		for _, c := range []struct {
			held       time.Duration
			then, want error
		}{
			{time.Second, nil, nil}, {time.Second, fs.ErrNotExist, fs.ErrNotExist}, {time.Minute, nil, errInUse},
		} {
			start := time.Now()
			err := retryWhile(inUse, func() error {
				if time.Since(start) < c.held {
					return errInUse
				}
				return c.then
			})
			if !errors.Is(err, c.want) {
				t.Errorf("held for %v: got %v, want %v", c.held, err, c.want)
			}
		}
	})
}
