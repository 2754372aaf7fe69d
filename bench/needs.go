package main

import (
	"fmt"
	"os/exec"
	"runtime"
)

// A need is a quick check of something that a row cannot run without. Its error
// names the way out.
type need func() error

func needLinux() error {
	if runtime.GOOS != "linux" {
		return fmt.Errorf("it needs Linux and this is %s: use a virtual machine, or leave it out with -rows", runtime.GOOS)
	}
	return nil
}

func needPrograms(from string, names ...string) error {
	for _, name := range names {
		if _, err := exec.LookPath(systemTool(name)); err != nil {
			return fmt.Errorf("%s is not on the PATH: install %s", name, from)
		}
	}
	return nil
}

func needNamespace() error {
	if err := needLinux(); err != nil {
		return err
	}
	if err := needPrograms("util-linux", "unshare", "nsenter"); err != nil {
		return err
	}
	if err := needPrograms("iproute2", "ip"); err != nil {
		return err
	}
	n, err := newNamespace()
	if err != nil {
		return fmt.Errorf("cannot make a network namespace: run as root (in a container, with --privileged) or allow user namespaces: %w", err)
	}
	n.close()
	return nil
}

func needShaping() error {
	if err := needPrograms("iproute2", "tc"); err != nil {
		return err
	}
	near, far, err := newSlowLink()
	if err != nil {
		return fmt.Errorf("cannot make a slow link: load the kernel modules veth and sch_tbf: %w", err)
	}
	far.close()
	near.close()
	return nil
}

func needNode() error { return needPrograms("Node.js 22 or later, with npm", "node", "npm") }

func needHistory() error {
	if err := needPrograms("git and tar", "git", "tar"); err != nil {
		return err
	}
	root, err := repository()
	if err != nil {
		return err
	}
	if err := execute(exec.Command("git", "-C", root, "cat-file", "-e", release+"^{commit}")); err != nil {
		return fmt.Errorf("release %s is built from the git history: use a clone, and `git fetch --unshallow` if it is shallow: %w", release, err)
	}
	return nil
}

// unmet returns the error of the first need that is not met. Each may rely on those before it.
func unmet(needs []need) error {
	for _, check := range needs {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}
