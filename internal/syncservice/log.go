package syncservice

import (
	"context"
	"errors"
	"log/slog"
)

// WithoutCancellations drops the errors that client-go logs for a reply which a shutdown cuts short.
type WithoutCancellations struct{ slog.Handler }

// Handle implements slog.Handler.
func (h WithoutCancellations) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if err, isError := attr.Value.Any().(error); isError && errors.Is(err, context.Canceled) {
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}

// WithAttrs implements slog.Handler.
func (h WithoutCancellations) WithAttrs(attrs []slog.Attr) slog.Handler {
	return WithoutCancellations{h.Handler.WithAttrs(attrs)}
}

// WithGroup implements slog.Handler.
func (h WithoutCancellations) WithGroup(name string) slog.Handler {
	return WithoutCancellations{h.Handler.WithGroup(name)}
}
