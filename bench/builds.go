package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const (
	module = "github.com/presencenode/presence-node"
	// release is the commit that the current binary is compared with.
	release = "8eca8c5"
	// workspace is the npm workspace of the WebSocket servers and their clients.
	workspace = "bench/websocket"
)

// repository returns the root folder of the checkout.
func repository() (string, error) {
	out, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", module).Output()
	if err != nil {
		return "", fmt.Errorf("cannot find the source of presence-node: use `go run -C bench .` in its checkout: %w", err)
	}
	return strings.TrimSpace(string(out)), nil
}

// built returns the path of name in bench/.build, and has build make it the first
// time in each run. It stays afterwards, so that a profiler finds a binary's symbols.
func (b *bench) built(name string, build func(root, path string) error) (string, error) {
	root, err := repository()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "bench", ".build", name)
	if !b.builds[name] {
		b.doing("building %s", name)
		if err := build(root, path); err != nil {
			return "", err
		}
		b.builds[name] = true
	}
	return path, nil
}

func (b *bench) currentBinary() (string, error) { return b.built("presence-node", compile) }

func (b *bench) releaseBinary() (string, error) {
	return b.built("presence-node-"+release, func(root, binary string) error {
		// The folder is the same in every run, so that Go's build cache applies.
		source := binary + "-source"
		if err := os.MkdirAll(source, 0o750); err != nil {
			return err
		}
		defer os.RemoveAll(source)
		archive := filepath.Join(source, "source.tar")
		if err := execute(exec.Command("git", "-C", root, "archive", "-o", archive, release)); err != nil {
			return err
		}
		if err := execute(exec.Command("tar", "-xf", archive, "-C", source)); err != nil {
			return err
		}
		return compile(source, binary)
	})
}

func compile(source, binary string) error {
	return execute(exec.Command("go", "build", "-C", source, "-buildvcs=false", "-o", binary, "./cmd/presence-node"))
}

// serverScripts returns the folder of a copy of the workspace, with its packages
// installed. In the checkout itself, npm would remove those of every other workspace.
func (b *bench) serverScripts() (string, error) {
	folder, err := b.built("servers", func(root, folder string) error {
		if err := os.RemoveAll(folder); err != nil {
			return err
		}
		if err := os.MkdirAll(filepath.Join(folder, workspace), 0o750); err != nil {
			return err
		}
		for _, name := range []string{"package.json", "package-lock.json", workspace + "/package.json", workspace + "/server.js", workspace + "/clients.js"} {
			content, err := os.ReadFile(filepath.Join(root, name))
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(folder, name), content, 0o600); err != nil {
				return err
			}
		}
		install := exec.Command("npm", "ci", "--workspace", workspace, "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund")
		install.Dir = folder
		if err := execute(install); err != nil {
			return fmt.Errorf("cannot install y-websocket, for which npm must reach its registry: %w", err)
		}
		return nil
	})
	return filepath.Join(folder, workspace), err
}
