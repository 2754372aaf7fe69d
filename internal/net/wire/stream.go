// Package wire frames protobuf messages on libp2p streams, counts them, and
// converts peers and addresses between their forms: libp2p's, the link machine's,
// the wire's and text.
package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/libp2p/go-libp2p/core/network"
	"github.com/libp2p/go-libp2p/core/protocol"
	"github.com/multiformats/go-multistream"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
)

// Open starts a stream on this very connection, where a host would pick any
// connection to the peer. It does not wait for the peer to accept the protocol:
// a refusal fails the first read.
func Open(ctx context.Context, conn network.Conn, id protocol.ID) (network.Stream, error) {
	s, err := conn.NewStream(network.WithAllowLimitedConn(ctx, string(id)))
	if err != nil {
		return nil, err
	}
	if err := s.SetProtocol(id); err != nil {
		_ = s.Reset()
		return nil, err
	}
	return &lazyStream{Stream: s, negotiated: multistream.NewMSSelect(s, id)}, nil
}

type lazyStream struct {
	network.Stream
	negotiated io.ReadWriter
}

func (s *lazyStream) Read(p []byte) (int, error)  { return s.negotiated.Read(p) }
func (s *lazyStream) Write(p []byte) (int, error) { return s.negotiated.Write(p) }

// A Stream carries messages, each after its length as a varint. One goroutine
// may send while another receives.
type Stream struct {
	network.Stream
	reader *bufio.Reader
}

// Framed wraps s.
func Framed(s network.Stream) *Stream {
	return &Stream{Stream: s, reader: bufio.NewReaderSize(s, 512)}
}

// Send writes messages in one piece, so that small ones are one packet.
func (s *Stream) Send(messages ...proto.Message) (err error) {
	var buf []byte
	for _, m := range messages {
		size := proto.Size(m)
		buf = binary.AppendUvarint(slices.Grow(buf, size+binary.MaxVarintLen32), uint64(size))
		if buf, err = (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(buf, m); err != nil {
			return err
		}
	}
	_, err = s.Write(buf)
	return err
}

// Receive reads the next message into m, and fails if it is over limit bytes.
func (s *Stream) Receive(m proto.Message, limit int) error {
	return protodelim.UnmarshalOptions{MaxSize: int64(limit)}.UnmarshalFrom(s.reader, m)
}

// HungUp reports whether a read failed because the peer left before it began a message.
func HungUp(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, network.ErrReset) }

// A Compiled is a message with generated code to read and write it. That takes no
// reflection, and does not check that strings are UTF-8.
type Compiled interface {
	SizeVT() int
	MarshalToSizedBufferVT(buf []byte) (int, error)
	UnmarshalVT(buf []byte) error
}

// SendCompiled is [Stream.Send].
func (s *Stream) SendCompiled(m Compiled) error {
	size := m.SizeVT()
	buf := binary.AppendUvarint(make([]byte, 0, size+binary.MaxVarintLen32), uint64(size))
	buf = buf[:len(buf)+size]
	_, err := m.MarshalToSizedBufferVT(buf) // which fills it from the end
	if err == nil {
		_, err = s.Write(buf)
	}
	return err
}

// ReceiveCompiled is [Stream.Receive], for an m that is empty.
func (s *Stream) ReceiveCompiled(m Compiled, limit int) error {
	size, err := binary.ReadUvarint(s.reader)
	if err != nil {
		return err
	}
	if size > uint64(limit) {
		return fmt.Errorf("a message is %d bytes, limit %d", size, limit)
	}
	buf := make([]byte, size)
	if _, err := io.ReadFull(s.reader, buf); err != nil {
		return err
	}
	return m.UnmarshalVT(buf)
}

// ReceiveBytes fills buf with what follows the last message.
func (s *Stream) ReceiveBytes(buf []byte) error {
	_, err := io.ReadFull(s.reader, buf)
	return err
}

// AwaitMore returns once there is something to receive, or with the reason why there never will be.
func (s *Stream) AwaitMore() error {
	_, err := s.reader.Peek(1)
	return err
}
