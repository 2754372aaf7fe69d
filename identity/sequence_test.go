package identity

import (
	"testing"
	"testing/synctest"
	"time"

	_ "github.com/presencenode/presence-node/internal/virtual" // for -race
)

func TestASequenceResumesAboveItsLastAndIsForgottenOnceTheClockPassesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		id := Guest()
		_, suspend := id.Sequence("busy")
		suspend(5000)
		resumed, _ := id.WithDevice(id.DeviceKey()).Sequence("busy")
		other, suspend := id.Sequence("other")
		if resumed != 5000 || other != 0 {
			t.Errorf("it resumes at %d, and another starts at %d", resumed, other)
		}

		time.Sleep(6 * time.Second)
		suspend(1)
		if resumed, _ = id.Sequence("busy"); resumed != 6000 || len(id.sequences.ahead) > 0 {
			t.Errorf("later it resumes at %d, and %v is remembered", resumed, id.sequences.ahead)
		}
	})
}
