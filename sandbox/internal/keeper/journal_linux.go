package keeper

import (
	"context"
	"os"
	"time"

	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/broker/recorder"
	"github.com/tmux-mcp/tmux-mcp/sandbox/internal/spec"
)

// journalTimeout keeps a slow file system from holding up a stop.
const journalTimeout = 2 * time.Second

// startJournal serves the broker's recorder, and returns its end of the connection.
func (k *keeper) startJournal() (*os.File, error) {
	s, dir := k.record.Spec, k.dir
	k.stopJournal() // that of a tier that failed to start
	if s.Mode != spec.Overlay {
		k.recoverUndo()
	}
	server := &recorder.Server{Store: dir.Store(s), Commands: dir.Commands(), Ended: changeLogger(s, dir.Journal(s))}
	theirs, err := server.Start()
	if err == nil {
		k.journal = server
	}
	return theirs, err
}

func (k *keeper) stopJournal() {
	if k.journal == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), journalTimeout)
	defer cancel()
	logError(k.journal.Close(ctx))
	k.journal = nil
}

// recoverUndo finishes an undo whose process was killed.
func (k *keeper) recoverUndo() { logError(k.dir.Undoer(k.record).Recover()) }

// sealJournal has the recorder write down the state of the files that are open, before their writers are killed.
func (k *keeper) sealJournal() {
	ctx, cancel := context.WithTimeout(context.Background(), journalTimeout)
	defer cancel()
	_, _ = k.dir.Commands().Seal(ctx, recorder.All) // without it, undo asks for --force for those files
}
