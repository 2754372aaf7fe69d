package relay

import (
	"strings"
	"testing"
)

func TestRatesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]Rate{
		"500kB/s": 500e3, "500KB": 500e3, "500k": 500e3, " 2 MB/s ": 2e6, "1.5M": 1.5e6, "1MiB/s": 1 << 20, "2MBps": 2e6, "64000": 64e3,
		"10Mbit": 1.25e6, "10 mbit/s": 1.25e6, "100Mbps": 12.5e6, "1Gbit/sec": 125e6, "0": 0,
	} {
		got := Rate(1)
		if err := got.Set(text); err != nil || got != want {
			t.Errorf("%q is %d and %v, want %d", text, got, err, want)
		}
	}
	for text, want := range map[string]string{
		"": "such as", "fast": "such as", "-1MB": "such as", "1,5MB": "such as", "5GB/month": "such as",
		"10Mb": "bits or bytes", "10mb/s": "bits or bytes", "100": "100 bytes a second", "3GB": "to 2GB/s",
	} {
		if err := new(Rate).Set(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzRate(f *testing.F) {
	f.Add("1.5 MiB/s")
	f.Add("100\u212abps") // the Kelvin sign folds to k
	f.Fuzz(func(t *testing.T, text string) {
		var rate, again Rate
		if rate.Set(text) != nil {
			return
		}
		if err := again.Set(rate.String()); err != nil || again != rate || rate == 0 && strings.ContainsAny(text, "123456789") && len(text) < 300 {
			t.Errorf("%q is %d, which is read as %d: %v", text, rate, again, err)
		}
	})
}
