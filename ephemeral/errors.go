package ephemeral

import "errors"

// Errors from this package and its backends wrap one of these, for [errors.Is].
var (
	// ErrNoDataset means that no URI was given, as for a personal space. A
	// consumer can treat it as "nobody to signal".
	ErrNoDataset = errors.New("no dataset")
	// ErrInvalid means that an argument is malformed.
	ErrInvalid = errors.New("invalid")
	// ErrTooLarge means that an argument is past one of the [Limits].
	ErrTooLarge = errors.New("too large")
	// ErrUnreachable means that a payload reached nobody.
	ErrUnreachable = errors.New("unreachable")
	// ErrBusy means that a queue or table is full; the call may work later.
	ErrBusy = errors.New("busy")
	// ErrClosed means that the port, scope or channel has been closed.
	ErrClosed = errors.New("closed")
	// ErrForbidden means that an owned room does not allow it: the caller is not
	// the owner, is a viewer, or has a seat that was removed or has expired.
	ErrForbidden = errors.New("forbidden")
	// ErrDeclined is for a [Handler] to return: the request goes to the agent's next
	// client, or fails with [ErrUnreachable].
	ErrDeclined = errors.New("declined")
	// ErrUnsupported means that the backend lacks a capability.
	ErrUnsupported = errors.New("unsupported")
)
