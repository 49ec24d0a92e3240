package highlight

import (
	"regexp"
	"strings"
	"sync"
)

// A rank says how surely a line reports an error. It is also the line's cost in
// [Finder.Best]: one of rank 3 waits for three of rank 1.
type rank int

const (
	notAnError rank = 0
	// diagnostic is the format of a compiler, a test runner or a runtime.
	diagnostic rank = 1
	// labelled has a word such as ERROR or "error:".
	labelled rank = 3
	// worded only speaks of a failure, as lines of a passing run do too.
	worded rank = 8
)

// hints holds, in lower case, a part of every line that a pattern can match. Looking
// for them is a hundred times faster than the patterns are.
var hints = []string{
	"err", "fail", "fatal", "panic", "exception", "undefined", "not ok", "✖", "✕", ".go:", "e   ", "***", "=== ",
	"segmentation", "not found", "no such", "denied", "cannot",
}

type patterns struct {
	diagnostic, labelled, worded, harmless *regexp.Regexp
	// goTest starts a test's lines in `go test -v`, goLog is one of them, and goFailure comes after.
	goTest, goLog, goFailure *regexp.Regexp
	// continued has its message on the next line, and a location belongs to the line before.
	continued, location *regexp.Regexp
}

var compiled = sync.OnceValue(func() *patterns {
	anyOf := func(alternatives ...string) *regexp.Regexp {
		return regexp.MustCompile(strings.Join(alternatives, "|"))
	}
	return &patterns{
		diagnostic: anyOf(
			`^\S+:\d+(:\d+)?:? (- )?(fatal )?error\b`, // gcc, clang, javac, mypy, tsc
			`\berror [A-Z]+\d+: `,                     // tsc, MSBuild
			`undefined reference to `,
			`^g?make\S*: \*\*\* `,
			`^(error|fatal|fatal error|panic)(\[\w+\])?: `, // rustc, git, Go's runtime
			`^thread .* panicked at `,
			`^test \S+ \.\.\. FAILED`,
			`^\S+\.go:\d+:\d+: `,
			`^\s*--- FAIL: `,
			`^E {3,}\S`, // pytest
			`^(FAILED|ERROR) \S+\.py\b`,
			`^npm (error|ERR!) +\S`,
			`^\s*(✖|✕|not ok \d)`, // node, jest, TAP
			`^\s*(Uncaught |Caused by: )?[\w.]*(Error|Exception)( \[\w+\])?: `,
			`Segmentation fault`,
			`: command not found$`,
		),
		labelled: anyOf(`(^|[\s\[=:"])(ERROR|FATAL|FAIL|FAILED|FAILURE|PANIC)([\s\]:"!]|$)`, `(?i:(^|\s)(error|fatal): |level=error|"level":"error")`),
		worded:   anyOf(`(?i)(^|[\s(\[])(errors?|failed|failures?|exception|cannot|denied|no such file|not found)([\s:,)\]]|\.?$)`),
		harmless: anyOf(
			`(?i:\b(0|no) (errors?|fail))`, `(?i:\b(errors|failures|failed)[:=] ?0\b)`,
			`^\s*(ok |✔|✓|--- PASS)`, `\b(PASSED|XFAIL)\b`, `(?i:warning: )`,
			`^\s*\d+ \|`, // source code that a compiler quotes
		),
		goTest:    anyOf(`^=== (?:RUN|CONT|NAME) +(\S+)`),
		goLog:     anyOf(`^\s+\S+_test\.go:\d+: `),
		goFailure: anyOf(`^\s*--- FAIL: (\S+)`),
		continued: anyOf(`^thread .* panicked at .*:$`),
		location:  anyOf(`^\s*--> \S+:\d+`),
	}
})

func (p *patterns) rank(line string) rank {
	switch {
	case p.diagnostic.MatchString(line):
		return diagnostic
	case p.harmless.MatchString(line):
		return notAnError
	case p.labelled.MatchString(line):
		return labelled
	case p.worded.MatchString(line):
		return worded
	}
	return notAnError
}
