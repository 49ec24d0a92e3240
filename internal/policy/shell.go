package policy

import (
	"errors"
	"io"
	"runtime"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Bounds on what the filter analyses. Past them it refuses.
const (
	maxText        = 1 << 20
	maxNesting     = 4    // of shell text inside shell text, as with eval
	maxTreeDepth   = 4000 // of the syntax tree; each && or | adds two
	maxParserStack = 4000 // call frames
)

// analysis applies a filter to one piece of shell text.
type analysis struct {
	filter CommandFilter
	// typed text goes through a line editor, where history expands and, in zsh, # starts no comment.
	typed   bool
	nesting int
	source  string
}

func (a analysis) text(source string) error {
	if a.nesting > maxNesting {
		return reject("shell text that is nested so deeply")
	}
	if len(source) > maxText {
		return unparsedError{"it is longer than 1 MB"}
	}
	// After a backslash, CRLF continues the line in a terminal and ends it in a file.
	a.source = strings.ReplaceAll(source, "\r\n", "\n")
	if strings.Contains(source, "\\\r") || strings.ContainsFunc(a.source, isEditingControl) {
		return unparsedError{"it holds a control character"}
	}
	parser := syntax.NewParser(syntax.Variant(syntax.LangBash), syntax.KeepComments(true))
	file, err := parser.Parse(shallowReader{strings.NewReader(a.source)}, "")
	if err != nil {
		return unparsedError{err.Error()}
	}
	return a.walk(file)
}

func isEditingControl(r rune) bool {
	isControl := r < ' ' || r == 0x7f
	return isControl && r != '\n' && r != '\t'
}

// shallowReader fails once its caller has recursed too far. The parser has no
// such bound, and a megabyte of "(" would take a gigabyte of stack.
type shallowReader struct{ io.Reader }

func (r shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if runtime.Callers(maxParserStack, frame[:]) > 0 {
		return 0, errors.New("it is nested too deeply")
	}
	return r.Reader.Read(p)
}

func (a analysis) walk(file *syntax.File) error {
	var err error
	depth := 0
	syntax.Walk(file, func(node syntax.Node) bool {
		switch {
		case node == nil:
			depth--
			return true
		case err != nil:
		case depth > maxTreeDepth:
			err = unparsedError{"it is nested too deeply"}
		default:
			if stmt, ok := node.(*syntax.Stmt); ok {
				err = a.statement(stmt, depth == 1 && a.nesting == 0)
			} else {
				err = a.construct(node)
			}
		}
		if err == nil {
			depth++
		}
		return err == nil
	})
	return err
}

// construct refuses syntax that can make a shell run commands which the parser does not see.
func (a analysis) construct(node syntax.Node) error {
	switch node := node.(type) {
	case *syntax.SglQuoted:
		if node.Dollar {
			return reject("ANSI-C $'...' quoting")
		}
		if endsInEscape(node.Value) {
			return reject(`\' at the end of single quotes, which shells read in different ways`)
		}
	case *syntax.ExtGlob:
		return reject("extended globs, which can run commands")
	case *syntax.ParamExp:
		if node.Exp != nil && node.Exp.Op == syntax.OtherParamOps && node.Exp.Word != nil && node.Exp.Word.Lit() == "P" {
			return reject("${name@P}, which runs the commands in a value")
		}
		assigns := node.Exp != nil && (node.Exp.Op == syntax.AssignUnset || node.Exp.Op == syntax.AssignUnsetOrNull)
		if assigns && node.Param != nil {
			return checkAssigned(node.Param.Value)
		}
	case *syntax.Assign:
		if node.Name != nil {
			return checkAssigned(node.Name.Value)
		}
	case *syntax.WordIter:
		return checkAssigned(node.Name.Value)
	case *syntax.Word:
		if text := a.argument(node).text; strings.Contains(text, "[$(") || strings.Contains(text, "[`") {
			return reject("a quoted substitution in a subscript, which arithmetic would run")
		}
	case *syntax.Comment:
		if a.typed && strings.ContainsAny(node.Text, ";|&`(!") {
			return reject("shell operators in a typed comment, which zsh would run")
		}
	case *syntax.Lit:
		if a.typed && a.expandsHistory(node) {
			return reject("history expansion; put '!' in single quotes")
		}
	}
	return nil
}

func checkAssigned(name string) error {
	if runsCode(name) {
		return reject("setting " + name + ", which can run a command or load code")
	}
	return nil
}

func endsInEscape(text string) bool {
	return (len(text)-len(strings.TrimRight(text, `\`)))%2 == 1
}

func (a analysis) expandsHistory(lit *syntax.Lit) bool {
	start, end := a.span(lit)
	startsLine := start == 0 || a.source[start-1] == '\n'
	if start < end && startsLine && a.source[start] == '^' {
		return true
	}
	for i := start; i < end && i+1 < len(a.source); i++ {
		switch {
		case a.source[i] == '\\':
			i++
		case a.source[i] == '!' && !strings.ContainsRune(" \t\n=\"", rune(a.source[i+1])):
			return i == 0 || a.source[i-1] != '$'
		}
	}
	return false
}

// span gives a node's bytes. The parser's positions can overshoot inside backquotes.
func (a analysis) span(node syntax.Node) (start, end int) {
	end = min(int(node.End().Offset()), len(a.source))
	return min(int(node.Pos().Offset()), end), end
}

// statement tests one statement; the walk reaches those inside it. alone says
// that it stands at the top level, where nothing can be piped into it.
func (a analysis) statement(stmt *syntax.Stmt, topLevel bool) error {
	var parts []syntax.Node
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		for _, assign := range cmd.Assigns {
			parts = append(parts, assign)
		}
		for _, word := range cmd.Args {
			parts = append(parts, word)
		}
	case *syntax.DeclClause, *syntax.TestClause, *syntax.ArithmCmd, *syntax.LetClause:
		parts = append(parts, cmd)
	}
	for _, redirect := range stmt.Redirs {
		head := *redirect
		head.Hdoc = nil
		parts = append(parts, &head)
	}
	if len(parts) == 0 {
		return nil
	}
	slices.SortFunc(parts, func(x, y syntax.Node) int { return int(x.Pos().Offset()) - int(y.Pos().Offset()) })

	words := commandWords(stmt.Cmd)
	written, nameAt := a.written(parts, words)
	if len(words) > 0 {
		call := call{analysis: a, written: strings.TrimSpace(written), atTerminal: topLevel && len(stmt.Redirs) == 0}
		for _, word := range words {
			call.args = append(call.args, a.argument(word))
		}
		if err := call.check(); err != nil {
			return err
		}
	}
	if decl, ok := stmt.Cmd.(*syntax.DeclClause); ok {
		if err := a.declaration(decl); err != nil {
			return err
		}
	}
	return a.filter.checkWritten(written, nameAt)
}

func commandWords(cmd syntax.Command) []*syntax.Word {
	if call, ok := cmd.(*syntax.CallExpr); ok {
		return call.Args
	}
	return nil
}

// declaration covers the names that export, declare and the like take in quotes or from an expansion.
func (a analysis) declaration(decl *syntax.DeclClause) error {
	for _, assign := range decl.Args {
		if assign.Name != nil || assign.Value == nil {
			continue
		}
		arg := a.argument(assign.Value)
		name, _, _ := strings.Cut(arg.text, "=")
		if arg.dynamic && !syntax.ValidName(name) {
			return reject("a variable whose name comes from an expansion")
		}
		if err := checkAssigned(strings.TrimSuffix(name, "+")); err != nil {
			return err
		}
	}
	return nil
}

// written joins a statement's parts as they were written, quotes kept and
// substitutions cut out, and says where the first of words starts.
func (a analysis) written(parts []syntax.Node, words []*syntax.Word) (text string, nameAt int) {
	var b strings.Builder
	for i, part := range parts {
		if i > 0 {
			b.WriteByte(' ')
		}
		if len(words) > 0 && part == syntax.Node(words[0]) {
			nameAt = b.Len()
		}
		b.WriteString(a.withoutSubstitutions(part))
	}
	return b.String(), nameAt
}

func (a analysis) withoutSubstitutions(node syntax.Node) string {
	var b strings.Builder
	at, end := a.span(node)
	syntax.Walk(node, func(inner syntax.Node) bool {
		if !isSubstitution(inner) {
			return true
		}
		if from, to := a.span(inner); from >= at && to <= end {
			b.WriteString(a.source[at:from])
			at = to
		}
		return false
	})
	b.WriteString(a.source[at:end])
	return b.String()
}

func isSubstitution(node syntax.Node) bool {
	switch node.(type) {
	case *syntax.CmdSubst, *syntax.ProcSubst:
		return true
	}
	return false
}

// argument is a word with its quotes removed.
type argument struct {
	text string
	// dynamic says that the shell decides the value: an expansion, a glob or braces.
	dynamic bool
}

func (a analysis) argument(word *syntax.Word) argument {
	var b strings.Builder
	dynamic := unquote(&b, word.Parts, false)
	text := b.String()
	return argument{text: text, dynamic: dynamic && text != "["}
}

// unquote writes what is fixed in parts, and reports whether anything is not.
// A plain $name stays as it is, for patterns that mention one.
func unquote(b *strings.Builder, parts []syntax.WordPart, quoted bool) (dynamic bool) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			dynamic = unescape(b, part.Value, quoted) || dynamic
		case *syntax.SglQuoted:
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			dynamic = unquote(b, part.Parts, true) || dynamic
		case *syntax.ParamExp:
			dynamic = true
			if part.Param != nil {
				b.WriteString("$" + part.Param.Value)
			}
		default:
			dynamic = true
		}
	}
	return dynamic
}

func unescape(b *strings.Builder, text string, quoted bool) (expands bool) {
	for i := 0; i < len(text); i++ {
		c := text[i]
		escapes := c == '\\' && i+1 < len(text) && (!quoted || strings.IndexByte("$`\"\\\n", text[i+1]) >= 0)
		switch {
		case escapes:
			i++
			c = text[i]
			if c == '\n' {
				continue
			}
		case !quoted && strings.IndexByte("*?[{", c) >= 0:
			expands = true
		}
		b.WriteByte(c)
	}
	return expands
}
