// Package client holds the JavaScript client, whose source the presence-node
// binary serves to its page. Go can embed only files at or below a package's
// own folder, which is the one reason for this package. Its contents may change
// in any release; Go programs use the presence and p2p packages.
package client

import "embed"

// Source holds the client's ES modules, under "src".
//
//go:embed src/*.js
var Source embed.FS
