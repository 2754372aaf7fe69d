package ephemeral_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/presencenode/presence-node/ephemeral"
)

func TestPlanNamesEachGap(t *testing.T) {
	everything := ephemeral.Requirements{Fanout: true, Unicast: ephemeral.UnicastNative, AuthenticatedSender: true, Confidential: true}
	for _, c := range []struct {
		need ephemeral.Requirements
		have ephemeral.Capabilities
		want []string
	}{
		{ephemeral.Requirements{}, ephemeral.Capabilities{}, nil},
		{everything, ephemeral.Capabilities{}, []string{"fanout", "unicast", "authenticatedSender", "confidential"}},
		{everything, ephemeral.Capabilities{Fanout: true, Unicast: ephemeral.UnicastNative, AuthenticatedSender: true, Encrypted: true}, nil},
		{ephemeral.Requirements{Unicast: ephemeral.UnicastEmulated}, ephemeral.Capabilities{Unicast: ephemeral.UnicastNative}, nil},
		{ephemeral.Requirements{Unicast: ephemeral.UnicastEmulated}, ephemeral.Capabilities{Unicast: ephemeral.UnicastNone}, []string{"unicast"}},
		{ephemeral.Requirements{Unicast: ephemeral.UnicastNone}, ephemeral.Capabilities{}, nil},
		{ephemeral.Requirements{Unicast: "Native"}, ephemeral.Capabilities{Unicast: ephemeral.UnicastNone}, []string{"unicast"}},
		{ephemeral.Requirements{Confidential: true}, ephemeral.Capabilities{Unicast: ephemeral.UnicastEmulated, Encrypted: true}, []string{"confidential"}},
		{ephemeral.Requirements{Confidential: true}, ephemeral.Capabilities{Unicast: ephemeral.UnicastNative}, []string{"confidential"}},
	} {
		gaps := ephemeral.Plan(c.need, c.have)
		var got []string
		for _, gap := range gaps {
			got = append(got, gap.Requirement)
		}
		if !slices.Equal(got, c.want) || errors.Is(gaps.Err(), ephemeral.ErrUnsupported) != (c.want != nil) {
			t.Errorf("%+v on %+v: got %v, want %v", c.need, c.have, gaps.Err(), c.want)
		}
	}
}
