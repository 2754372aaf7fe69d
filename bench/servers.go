package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strconv"
)

// The kinds of server, as the scripts in websocket/ name them.
const (
	yWebsocket = "y-websocket"
	bareServer = "bare"
)

// serverPort is free, since each server has a namespace to itself.
const serverPort = "1234"

// A serverRoom is a WebSocket server in one process, and its clients in another.
type serverRoom struct {
	*namespace
	audience
	clients *process
}

// newServerRoom needs the folder in which the scripts are installed.
func newServerRoom(scripts, kind string, size int) (*serverRoom, error) {
	n, err := newNamespace()
	if err != nil {
		return nil, err
	}
	r := &serverRoom{namespace: n, audience: audience{members: size}}
	_, err = n.start(ignore, "node", filepath.Join(scripts, "server.js"), kind, serverPort)
	if err == nil {
		r.clients, err = n.start(r.handle, "node", filepath.Join(scripts, "clients.js"), kind, serverPort, strconv.Itoa(size))
	}
	if err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// handle skips any other line, which then shows as a move that was not delivered.
func (r *serverRoom) handle(line []byte) {
	first, second, _ := bytes.Cut(line, []byte(" "))
	member, memberErr := strconv.Atoi(string(first))
	number, numberErr := strconv.Atoi(string(second))
	if memberErr == nil && numberErr == nil {
		r.received(member, number)
	}
}

func (r *serverRoom) move(member int, cursor []byte) error {
	_, err := fmt.Fprintf(r.clients.stdin, "%d %s\n", member, cursor)
	return err
}
