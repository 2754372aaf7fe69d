package identity

import (
	"bytes"
	"os"
	"testing"

	"github.com/presencenode/presence-node/internal/jsonfile"
)

// The files under testdata/v1 are what the first release wrote. They must open
// for ever: never change them, and add a folder for each new format.
const (
	v1Agent  = "did:key:z6Mkn4P5VjQisnSBwzuJTa5TqB5zjRH1Babc4dRnteihJRYj"
	v1Client = "12D3KooWAVhtSkzAFEJeR18BvybsA8zMiwTngystwQJWRPyyeKRX"
	v1Epoch  = 4102444800000
)

func TestVersion1ProfileOpens(t *testing.T) {
	home := newHome(t)
	if err := os.CopyFS(string(home), os.DirFS("testdata/v1")); err != nil {
		t.Fatal(err)
	}
	p := open(t, home, "ana")
	if id := p.Identity(); id.Agent() != v1Agent || id.Client() != v1Client || id.Epoch() <= v1Epoch {
		t.Errorf("opened %s on %s in epoch %d", id.Agent(), id.Client(), id.Epoch())
	}
	if got, want := must(p.Preferences()), (Preferences{Availability: "invisible", FocusDepth: "route"}); got != want {
		t.Errorf("preferences = %+v, want %+v", got, want)
	}
}

func TestVersion1ExportImports(t *testing.T) {
	agent, err := newHome(t).Import("ana", bytes.NewReader(must(os.ReadFile("testdata/v1/exported.json"))))
	if err != nil || agent != v1Agent {
		t.Errorf("Import = %s, %v", agent, err)
	}
}

func addSeeds(f *testing.F, files ...string) {
	for _, file := range files {
		text := must(os.ReadFile("testdata/v1/" + file))
		f.Add(text)
		f.Add(text[:len(text)/2])
	}
	f.Add([]byte(`{"version":1,"agent":{"seed":"AA=="},"device":null,"epoch":-1}`))
}

func FuzzProfile(f *testing.F) {
	addSeeds(f, "ana/"+keysFile, "ana/"+epochFile, "ana/"+preferencesFile)
	f.Fuzz(func(t *testing.T, text []byte) {
		if k, err := decodeKeys(text); err == nil {
			again, err := decodeKeys(encodeKeys(k))
			if err != nil || !again.agent.Equal(k.agent) || !again.device.Equal(k.device) {
				t.Errorf("the keys did not survive being stored again: %v", err)
			}
		}
		if last, err := decodeEpoch(text); err == nil && last+1 < last {
			t.Errorf("no epoch can follow %d", last)
		}
		var stored storedPreferences
		if jsonfile.Decode(text, &stored) == nil && stored.Versioned != jsonfile.Current {
			t.Errorf("version %d was accepted", stored.Version)
		}
	})
}

func FuzzExportedAgent(f *testing.F) {
	addSeeds(f, "exported.json")
	f.Fuzz(func(t *testing.T, text []byte) {
		if agent, err := decodeExport(text); err == nil {
			if again, err := decodeExport(encodeExport(agent)); err != nil || !again.Equal(agent) {
				t.Errorf("the agent did not survive another export: %v", err)
			}
		}
	})
}
