package main

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	logging "github.com/ipfs/go-log/v2"
	"github.com/libp2p/go-libp2p/gologshim"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/presencenode/presence-node/internal/app/terminal"
)

const serverSubsystem = "presence-relay"

var (
	log = slog.New(logging.SlogHandler()).With("logger", "presence-node")
	// serverLog is a relay's. libp2p has taken the name "relay".
	serverLog = slog.New(logging.SlogHandler()).With("logger", serverSubsystem)

	// divertLogs, while it is set, gets the lines that would go to stderr.
	divertLogs atomic.Pointer[func(line string)]
)

// startLogging sends our logs and libp2p's to stderr. With no level, ours show
// warnings, a relay's its news too, and libp2p's errors, unless go-log's own GOLOG_LOG_LEVEL is set.
func startLogging(level string) error {
	gologshim.SetDefaultHandler(logging.SlogHandler())
	format := zap.NewDevelopmentEncoderConfig()
	format.ConsoleSeparator, format.CallerKey = " ", ""
	format.NewReflectedEncoder = func(w io.Writer) zapcore.ReflectedEncoder { return printedValue{w} }
	logging.SetPrimaryCore(zapcore.NewCore(zapcore.NewConsoleEncoder(format), zapcore.AddSync(logWriter{}), zap.DebugLevel))

	subsystems := []string{"*"}
	if level == "" {
		if os.Getenv("GOLOG_LOG_LEVEL") != "" {
			return nil
		}
		if err := logging.SetLogLevel(serverSubsystem, "info"); err != nil {
			return err
		}
		level, subsystems = "warn", []string{"presence-node", "p2p"}
	}
	for _, subsystem := range subsystems {
		if err := logging.SetLogLevel(subsystem, level); err != nil {
			return err
		}
	}
	return nil
}

// A logWriter takes one entry a write, and keeps it to one line of plain text.
type logWriter struct{}

func (logWriter) Write(entry []byte) (int, error) {
	line := terminal.Plain(strings.TrimSuffix(string(entry), "\n"))
	if divert := divertLogs.Load(); divert != nil {
		(*divert)(line)
	} else {
		_, _ = os.Stderr.WriteString(line + "\n") // there is nowhere else to report it
	}
	return len(entry), nil
}

// printedValue shows an attribute as fmt does. As JSON, an error would be "{}".
type printedValue struct{ io.Writer }

func (w printedValue) Encode(v any) error {
	_, err := fmt.Fprintf(w, "%q", fmt.Sprint(v))
	return err
}
