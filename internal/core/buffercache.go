package core

import (
	"sync"
	"time"

	"github.com/tmux-mcp/tmux-mcp/tmuxsvc"
)

// copyLifetime is how long an unused copy of a buffer is kept.
const copyLifetime = time.Minute

// bufferCopies caches large buffers by name. tmux can only send a buffer whole,
// so without it, paging through one would take quadratic time.
type bufferCopies struct {
	mu     sync.Mutex
	byName map[string]*bufferCopy
}

type bufferCopy struct {
	revision string
	text     *Text
	expiry   *time.Timer
}

// get returns nil unless the cached copy is current.
func (b *bufferCopies) get(buffer tmuxsvc.Buffer) *Text {
	b.mu.Lock()
	defer b.mu.Unlock()
	cached := b.byName[buffer.Name]
	if cached == nil || cached.revision != buffer.Revision {
		return nil
	}
	cached.expiry.Reset(copyLifetime)
	return cached.text.share()
}

func (b *bufferCopies) put(buffer tmuxsvc.Buffer, text *Text) {
	if buffer.Revision == "" || text.Size() <= maxTextInMemory {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byName == nil {
		b.byName = map[string]*bufferCopy{}
	}
	if old := b.byName[buffer.Name]; old != nil {
		old.text.Close()
	}
	cached := &bufferCopy{revision: buffer.Revision, text: text.share()}
	cached.expiry = time.AfterFunc(copyLifetime, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if b.byName[buffer.Name] == cached {
			delete(b.byName, buffer.Name)
			cached.text.Close()
		}
	})
	b.byName[buffer.Name] = cached
}
