package localapi

import (
	"fmt"
	"maps"
	"slices"
)

// The methods in this file need Server.mu.

// custom returns what peers see: the client's members, under those that each window
// has for this dataset alone, under those of top.
func (sp *space) custom(ofClient map[string]any, top *dataset) map[string]any {
	lower := slices.DeleteFunc(slices.Clone(sp.holders), func(d *dataset) bool { return d == top || d.roomCustom == nil })
	slices.SortFunc(lower, func(a, b *dataset) int {
		if a.window.leads(b.window) {
			return 1
		}
		return -1
	})
	merged := map[string]any{}
	maps.Copy(merged, ofClient)
	for _, d := range append(lower, top) {
		maps.Copy(merged, d.roomCustom)
	}
	return merged
}

// warnOfSharedCustom follows a change of the client's custom, which a caller in a private
// room may have meant for that room. It also needs Window.mu.
func (d *dataset) warnOfSharedCustom() {
	if len(d.server.spaces) > 1 && d.space.scope.Private() {
		d.window.warn(fmt.Sprintf("custom was written in the private room %.200q, but shows in every room that this node joins; "+
			"put what is for one room alone in roomCustom", d.space.uri))
	}
}
