package localapi

// maxWarnings is how many warnings a window remembers having been given, and how
// many wait for it.
const maxWarnings = 64

// Warning is the parameters of node.warning.
type Warning struct {
	Message string `json:"message"`
}

// warn tells the log and the window of a likely mistake, once. It needs w.mu.
func (w *Window) warn(message string) {
	if !w.logOnce(message) {
		return
	}
	select {
	case w.warnings <- Warning{message}:
	default: // the window is not reading, and the log has it
	}
}

// logOnce logs a warning unless the window has had it, and reports whether it did.
// It needs w.mu.
func (w *Window) logOnce(message string) bool {
	if _, again := w.warned.Get(message); again {
		return false
	}
	w.warned.Add(message, struct{}{})
	w.server.log.Warn(message)
	return true
}

func (w *Window) feedWarnings() {
	for {
		select {
		case warning := <-w.warnings:
			w.notify(w.ctx, "node.warning", warning)
		case <-w.ctx.Done():
			return
		}
	}
}
