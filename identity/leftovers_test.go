package identity

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestOpeningAProfileRemovesWhatKilledWritersLeft(t *testing.T) {
	home := Home(t.TempDir())
	if _, err := home.Agent("ana"); err != nil {
		t.Fatal(err)
	}
	dir := filepath.Join(string(home), "ana")
	whole, err := os.ReadFile(filepath.Join(dir, "keys.json"))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string][]byte{
		"preferences.json2749105831": nil, "epoch.json318840": []byte(`{"vers`), "keys.json977120453": nil,
		"preferences.json.tmp": nil, "epoch.json.tmp": nil, "keys.json.tmp": whole,
		"keys.json2026": whole, "preferences.json.bak": nil, // the user's own
	} {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	profile, err := home.Open("ana")
	if err != nil {
		t.Fatal(err)
	}
	defer profile.Close()

	entries, err := os.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	want := []string{"device.lock", "edit.lock", "epoch.json", "keys.json", "keys.json2026", "preferences.json.bak"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the profile has %q, %v, want %q", got, err, want)
	}
}
