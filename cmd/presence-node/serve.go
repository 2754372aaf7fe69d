package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"
)

func serveCommand() *cobra.Command {
	var (
		flags nodeFlags
		stdio bool
		addr  string
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the local API, for an application in any language",
		Example: `  presence-node serve --stdio --as ana
  presence-node serve --http 127.0.0.1:7420
  presence-node serve --http 7420 --allow-origin http://localhost:5173 --token-file api.token`,
		Args: arguments,
	}
	cmd.Flags().BoolVar(&stdio, "stdio", false, "speak JSON-RPC on stdin and stdout, until stdin or the parent process ends")
	cmd.Flags().StringVar(&addr, "http", "", "serve the WebSocket API, the page, lync and metrics on this loopback `ADDR`")
	cmd.MarkFlagsOneRequired("stdio", "http")
	flags.displayName.add(cmd)
	flags.http.add(cmd)
	flags.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		useOneCore()
		parentEnded := watchParent()
		overHTTP := addr != "" || !stdio
		if err := flags.http.need(cmd, "--http", overHTTP); err != nil {
			return err
		}
		if err := flags.readSecret(); err != nil {
			return err
		}
		return flags.run(cmd.Context(), func(ctx context.Context, n *node) error {
			if overHTTP {
				server, err := n.api.ListenHTTP(addr, n.http)
				if err != nil {
					return err
				}
				defer server.Close()
			}
			if stdio {
				return n.api.ServeStdio(whileChild(ctx, parentEnded), os.Stdin, os.Stdout)
			}
			if err := printReady(n.api.Ready()); err != nil {
				return err
			}
			<-ctx.Done()
			return nil
		})
	}
	return cmd
}

// whileChild returns a context that ends when the parent process does. That
// usually ends stdin as well, but not if another process has inherited the pipe.
func whileChild(ctx context.Context, parentEnded func() bool) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for ctx.Err() == nil && !parentEnded() {
			time.Sleep(500 * time.Millisecond)
		}
	}()
	return ctx
}
