package textfile

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/presencenode/presence-node/internal/tasks"
)

// WatchEvery is how often watched files are looked at. Polling also sees a link that is pointed
// elsewhere, which is how certbot and Kubernetes replace a file. Tests look sooner.
var WatchEvery = time.Second

// Watch calls load now, and fails if that does. For as long as group runs it calls load again
// when files have changed and then stayed the same for one look, so that it does not see them
// half written, and tells reloaded how that went.
func Watch(group *tasks.Group, load func() error, reloaded func(error), files ...string) error {
	loaded := contentsOf(files)
	if err := load(); err != nil {
		return err
	}
	group.Go(func(ctx context.Context) {
		for last := loaded; tasks.Sleep(ctx, WatchEvery, nil); {
			now := contentsOf(files)
			if slices.Equal(now, last) && !slices.Equal(now, loaded) {
				loaded = now
				reloaded(load())
			}
			last = now
		}
	})
	return nil
}

// contentsOf gives "" for a file that cannot be read, and for a pipe, which can be read only once.
func contentsOf(files []string) []string {
	contents := make([]string, len(files))
	for i, name := range files {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			text, _ := ReadFile(name)
			contents[i] = string(text)
		}
	}
	return contents
}
