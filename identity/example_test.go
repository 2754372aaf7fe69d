package identity_test

import (
	"bytes"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/presencenode/presence-node/identity"
)

// One person, on a laptop and a phone.
func Example() {
	dir, err := os.MkdirTemp("", "profiles")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)
	laptop, phone := identity.Home(filepath.Join(dir, "laptop")), identity.Home(filepath.Join(dir, "phone"))

	profile, err := laptop.Open("ana")
	if err != nil {
		log.Panic(err)
	}
	defer profile.Close()
	id := profile.Identity() // for p2p.Config

	exported, err := laptop.Export("ana")
	if err != nil {
		log.Panic(err)
	}
	agent, err := phone.Import("ana", bytes.NewReader(exported))
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("same agent:", agent == id.Agent())
	// Output: same agent: true
}
