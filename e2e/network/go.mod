module github.com/presencenode/presence-node/e2e/network

go 1.26.6
