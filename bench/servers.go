package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strconv"
)

// A server has the arguments that choose it in server.js and in clients.js.
type server struct{ name, kind, clients string }

var servers = []server{
	{yjsName, "y-websocket", "y-websocket"},
	// Yjs sends a client's whole state with every move, and an editor keeps more
	// there than the cursor. Our presence sends that once.
	{namedName, "y-websocket", "y-websocket-named"},
	{bareName, "bare", "bare"},
}

// serverPort is free, since each server has a namespace to itself.
const serverPort = "1234"

// A serverRoom is a WebSocket server in one process, and its clients in another.
type serverRoom struct {
	*namespace
	audience
	clients *process
}

// newServerRoom needs the folder in which the scripts are installed.
func newServerRoom(scripts string, s server, size int) (*serverRoom, error) {
	n, err := newNamespace()
	if err != nil {
		return nil, err
	}
	r := &serverRoom{namespace: n, audience: audience{members: size}}
	_, err = n.start(ignore, "node", filepath.Join(scripts, "server.js"), s.kind, serverPort)
	if err == nil {
		r.clients, err = n.start(r.handle, "node", filepath.Join(scripts, "clients.js"), s.clients, serverPort, strconv.Itoa(size))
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
