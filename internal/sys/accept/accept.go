// Package accept is the accept loop of the servers that must outlast a shortage of file descriptors.
package accept

import (
	"context"
	"iter"
	"time"
)

const retryDelay = 50 * time.Millisecond

// All yields each connection that accept returns, and retries after an error, until ctx ends.
// It does not interrupt accept: the caller closes the listener for that.
func All[Conn any](ctx context.Context, accept func() (Conn, error)) iter.Seq[Conn] {
	return func(yield func(Conn) bool) {
		for ctx.Err() == nil {
			if conn, err := accept(); err != nil {
				time.Sleep(retryDelay)
			} else if !yield(conn) {
				return
			}
		}
	}
}
