package ephemeral_test

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
)

func TestAURIKeepsAllButSpaceAndTheCaseOfItsScheme(t *testing.T) {
	for typed, want := range map[string]string{
		"demo://lobby":             "demo://lobby",
		" \tDEMO://Lobby/\r\n":     "demo://Lobby/",
		"urn:uuid:7C9E6679":        "urn:uuid:7C9E6679",
		"web+team://Zürich office": "web+team://Zürich office",
	} {
		if got, err := ephemeral.ParseURI(typed); got != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", typed, got, err, want)
		}
	}
}

func TestWhatIsNotAURIIsRefusedWithTheCause(t *testing.T) {
	for typed, want := range map[string]string{
		"lobby":                                "local id",
		"7c9e6679-7425-40de-944b-e07fc1f90ae7": "local id",
		"/home/ana/notes":                      "local id",
		`C:\Users\ana`:                         "local id",
		"://lobby":                             "local id",
		"demo://":                              "nothing follows",
		"demo://a\x1b[2Jb":                     "control characters",
		"demo://\xff":                          "UTF-8",
	} {
		if _, err := ephemeral.ParseURI(typed); !errors.Is(err, ephemeral.ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", typed, err, want)
		}
	}
}

func TestPrintingADatasetLeavesOutItsSecret(t *testing.T) {
	d := ephemeral.Dataset{URI: "demo://lobby", Secret: []byte("sixteen or more bytes")}
	if got := fmt.Sprintf("%+v", d); got != "demo://lobby (private)" {
		t.Errorf("it prints as %q", got)
	}
	var line strings.Builder
	slog.New(slog.NewJSONHandler(&line, nil)).Info("opened", "dataset", d)
	if !strings.Contains(line.String(), `"dataset":"demo://lobby (private)"`) {
		t.Errorf("it is logged as %s", &line)
	}
}
