package main

import (
	"strings"
	"testing"
)

func TestNodesMeetThroughTheDHT(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	if want := "3 nodes met through the DHT\n"; out.String() != want {
		t.Errorf("printed %q, want %q", out.String(), want)
	}
}
