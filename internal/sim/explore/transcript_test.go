package explore

import (
	"reflect"
	"strings"
	"testing"
)

const (
	head      = "seed 7 latency 20ms jitter 0s loss 0 reorder 0 miss 0.05\n"
	ownedHead = "seed 7 latency 20ms jitter 0s loss 0 reorder 0 miss 0.05 owned\n"
)

func TestTranscriptHoldsTheWholeHistory(t *testing.T) {
	for seed := range uint64(200) {
		h := Generate(seed, 3, 60)
		if read, err := Parse(h.String()); err != nil || !reflect.DeepEqual(read, h) {
			t.Fatalf("wrote\n%vand read, with the error %v,\n%v", h, err, read)
		}
	}
}

func TestTranscriptMayBeSavedByAnyEditor(t *testing.T) {
	const plain = head + "0s a joins\n1.5s b,c joins a\n"
	saved := "\ufeff# A comment.\r\n\r\n" + strings.NewReplacer("\n", " # more\r\n", " ", "\t").Replace(plain)
	if h, err := Parse(saved); err != nil || h.String() != plain {
		t.Errorf("read %q with the error %v, want %q", h, err, plain)
	}
}

func TestBadTranscriptNamesItsLineAndFault(t *testing.T) {
	for transcript, want := range map[string]string{
		"# nothing":                             "empty",
		"0s a joins":                            `line 1: want the form "seed`,
		strings.Replace(head, "0.05", "5", 1):   "line 1: the chance 5 is not from 0 to 1",
		head + "soon a joins":                   `line 2: time: invalid duration "soon"`,
		head + "0s Ana joins":                   `line 2: "Ana" is no client's name`,
		head + "0s a dances":                    `line 2: "dances" is no verb`,
		head + "0s a claims":                    "line 2: claims needs a key",
		head + "0s a quits b":                   "line 2: quits takes no object",
		head + "0s a removes b":                 "line 2: removes needs a room with an owner",
		ownedHead + "0s b gets-seat king":       `line 2: "king" is no role`,
		ownedHead + "0s b gets-seat viewer -1s": "line 2: the time -1s is not from 0",
		ownedHead + "0s b skews 1m":             "line 2: a clock is wrong by 1m0s, limit 5s",
		head + "2s a joins\n1s b joins a":       "line 3: 1s is earlier than the step before",
	} {
		if _, err := Parse(transcript); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave the error %v, want %q in it", transcript, err, want)
		}
	}
}

func FuzzTranscriptReadsBackAsItIsWritten(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(Generate(seed, 3, 12).String())
	}
	f.Fuzz(func(t *testing.T, transcript string) {
		h, err := Parse(transcript)
		if err != nil {
			return
		}
		if again, err := Parse(h.String()); err != nil || again.String() != h.String() {
			t.Errorf("wrote\n%vand read, with the error %v,\n%v", h, err, again)
		}
	})
}
