//go:build linux

package sandbox

import (
	"testing"
	"time"

	"github.com/tmux-mcp/tmux-mcp/internal/testkit/e2e"
	"github.com/tmux-mcp/tmux-mcp/spawn"
)

// makeTree writes $1 directories of $2 small files each, as npm packages.
const makeTree = `tree() { for d in $(seq $1); do
	mkdir -p p$d/lib; echo "{\"name\":\"p$d\",\"version\":\"1.0.0\"}" >p$d/package.json
	for f in $(seq $2); do echo "// $d $f" >p$d/lib/$f.js; done
done; }; `

// BenchmarkWork times real work in a sandbox, in turns with the same in the same directory and no sandbox.
func BenchmarkWork(b *testing.B) {
	for _, work := range []struct{ name, prepare, reset, run string }{
		{"git-status", `git init -q; tree 1000 49; git add -A; git -c user.name=a -c user.email=a@b -c gc.auto=0 commit -qm a`, "", `git status`},
		{"go-build", `go mod init m; echo 'package main; import _ "net/url"; func main() {}' >main.go`, `rm -rf cache m`, `GOFLAGS= GOCACHE=$PWD/cache go build`},
		{
			"npm-ci", `tree 100 69; for p in p*; do tar czf $p.tgz $p; rm -r $p; done; echo {} >package.json; npm install --cache cache --offline ./*.tgz`,
			`rm -rf node_modules`, `npm ci --cache cache --offline --no-audit --no-fund --no-update-notifier`,
		},
		{"unpack", `tree 100 48; tar cf a.tar p*`, `rm -rf p*`, `tar xf a.tar --no-same-owner --no-same-permissions`},
	} {
		for _, tier := range confiningTiers {
			b.Run(work.name+"/"+string(tier), func(b *testing.B) {
				spec := newSpec(b, tier)
				in := func(where spawn.Starter, script string) time.Duration {
					start := time.Now()
					sh(b, where, makeTree+`cd "$1"; `+script, spec.Workspace)
					return time.Since(start)
				}
				in(spawn.Local{}, work.prepare)
				box := open(b, spec)
				var inside, outside []time.Duration
				for b.Loop() {
					in(spawn.Local{}, work.reset)
					inside = append(inside, in(box, work.run))
					in(spawn.Local{}, work.reset)
					outside = append(outside, in(spawn.Local{}, work.run))
				}
				e2e.ReportRatio(b, "outside", inside, outside)
			})
		}
	}
}
