package undo_test

import (
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
)

// packages writes $1 directories of $2 files each, of 1 to 8 KB.
const packages = `packages() { for d in $(seq $1); do mkdir -p p$d; for f in $(seq $2); do printf "%$((f % 8 + 1))000s" >p$d/$f.js; done; done; }; `

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// BenchmarkEdit times a command that edits one of 50,000 files, in turns with the same edit in a mount,
// which the broker guards and does not record.
func BenchmarkEdit(b *testing.B) {
	for _, s := range setups[2:] {
		b.Run(s.tier, func(b *testing.B) {
			mount := b.TempDir()
			w := newWorld(b, s, packages+`git init -q; packages 1000 50`, "TMUX_MCP_MOUNTS="+mount)
			edit := func(path string) time.Duration {
				time.Sleep(30 * time.Millisecond) // or what follows one result would slow the next command
				return timed(func() { w.run(`echo x >>` + path) })
			}
			var recorded, unrecorded []time.Duration
			for b.Loop() {
				recorded, unrecorded = append(recorded, edit(w.Workspace+"/p1/1.js")), append(unrecorded, edit(mount+"/1.js"))
			}
			e2e.ReportRatio(b, "unrecorded", recorded, unrecorded)
		})
	}
}

// BenchmarkRemove times removing a node_modules of 7,000 files that is on disk, in turns with the same outside.
func BenchmarkRemove(b *testing.B) {
	for _, s := range setups[2:] {
		b.Run(s.tier, func(b *testing.B) {
			w := newWorld(b, s, packages+`mkdir ../all; cd ../all; packages 100 70`)
			const install = `cp -r ../all node_modules; sync -f .`
			w.run(`true`)
			var inside, outside []time.Duration
			for b.Loop() {
				w.person(install)
				inside = append(inside, timed(func() { w.run(`rm -rf node_modules`) }))
				w.person(install)
				outside = append(outside, timed(func() { w.person(`rm -rf node_modules`) }))
			}
			e2e.ReportRatio(b, "outside", inside, outside)
		})
	}
}
