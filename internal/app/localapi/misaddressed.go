package localapi

import (
	"encoding/json"
	"errors"
	"maps"
	"regexp"
	"slices"

	"github.com/agnivade/levenshtein"
)

var errMisaddressed = errors.New(`to send a message to one recipient give "to": {"agentId": …} or {"clientId": …} in "params", and to broadcast it leave that out`)

var (
	// These two match a name as bare returns it.
	recipientName = regexp.MustCompile(`^(?:(?:send|reply|deliver|direct)?to|for|only)?` +
		`(?:to|agent|client|peer|user|member|recipient|receiver|target|dest|destination|dst|addressee|audience)(?:id)?s?$` +
		`|^(?:for|only|dm|direct|private|unicast|whisper)$|^(?:send|deliver|direct)to$`)
	senderName = regexp.MustCompile(`^(?:from|sender|author|source|origin)`)
	// recipientValue matches JSON that holds an agent id or a client id, or an
	// object that is meant to.
	recipientValue = regexp.MustCompile(`"\s*(?:did:key:|12D3KooW)|(?i:"(?:to|agent_?id|client_?id)"\s*:)`)
)

// checkBroadcast fails if a message that would go to everyone has an unknown
// member that addresses it. Ignoring that one would make a private message public.
func checkBroadcast(given members, known []string) error {
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if _, ok := findName(name, known); !ok && addresses(name, given[name]) {
			return invalidf("%.80q: it is not a parameter here, so nothing was sent; %w", name, errMisaddressed)
		}
	}
	return nil
}

func addresses(name string, value json.RawMessage) bool {
	name = bare(name)
	switch {
	case name == "broadcast":
		return string(value) == "false"
	case string(value) == "false", senderName.MatchString(name):
		return false // as in a message that is passed on as it came
	}
	// One slip only: eventId is two from agentId.
	misspelt := slices.ContainsFunc([]string{"agentid", "clientid", "recipient"}, func(meant string) bool {
		return levenshtein.ComputeDistance(name, meant) <= 1
	})
	return misspelt || recipientName.MatchString(name) || recipientValue.Match(value)
}

// checkAddressing is checkBroadcast for a request to publish, which may have
// misplaced its recipient inside its parameters or beside them.
func checkAddressing(req request, given members, known []string) error {
	var p struct{ To *json.RawMessage }
	if json.Unmarshal(req.params, &p) == nil && p.To != nil {
		return nil
	}
	if err := checkBroadcast(given, known); err != nil {
		return err
	}
	return checkBroadcast(req.members, requestNames)
}
