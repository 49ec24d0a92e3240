package gitrepo

import (
	"errors"
	"strings"
)

// Configuration is parsed here, because the broker judges it where no trusted git
// can be run, and must read it exactly as git does. go-git's parser differs from
// git in quoting and continued lines. A property test compares this one with git.

var errBadConfig = errors.New("not valid git configuration")

// ParseConfig returns the settings in a configuration file, without following its includes.
func ParseConfig(text []byte) (settings []Setting, err error) {
	p := configParser{strings.ReplaceAll(strings.TrimPrefix(string(text), "\ufeff"), "\r\n", "\n") + "\n"}
	// Git would cut a key short at a NUL, and so read another key.
	if strings.Contains(p.rest, "\x00") {
		return nil, errBadConfig
	}
	section, ok := "", true
	for p.take(isSpace); ok && p.rest != ""; p.take(isSpace) {
		switch first := p.rest[0]; {
		case first == '#' || first == ';':
			p.skipLine()
		case first == '[':
			section, ok = p.section()
		case isLetter(first) && section != "":
			s := Setting{Key: section + "." + strings.ToLower(p.take(isKeyChar))}
			s.Value, ok = p.value()
			settings = append(settings, s)
		default:
			ok = false
		}
	}
	if !ok {
		return nil, errBadConfig
	}
	return settings, nil
}

type configParser struct{ rest string }

func isSpace(c byte) bool   { return c == '\n' || isBlank(c) }
func isBlank(c byte) bool   { return c == ' ' || c == '\t' || c == '\r' }
func isLetter(c byte) bool  { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isKeyChar(c byte) bool { return isLetter(c) || c == '-' || isDigit(c) }
func isDigit(c byte) bool   { return '0' <= c && c <= '9' }

// next returns a newline at the end, as git's reader does.
func (p *configParser) next() byte {
	if p.rest == "" {
		return '\n'
	}
	c := p.rest[0]
	p.rest = p.rest[1:]
	return c
}

func (p *configParser) take(wanted func(byte) bool) (taken string) {
	n := 0
	for n < len(p.rest) && wanted(p.rest[n]) {
		n++
	}
	taken, p.rest = p.rest[:n], p.rest[n:]
	return taken
}

func (p *configParser) skipLine() { p.take(func(c byte) bool { return c != '\n' }) }

func (p *configParser) section() (_ string, ok bool) {
	p.next()
	name := []byte(strings.ToLower(p.take(func(c byte) bool { return isKeyChar(c) || c == '.' })))
	if p.take(isBlank) == "" {
		return string(name), p.next() == ']' && len(name) > 0
	}
	if p.next() != '"' {
		return "", false
	}
	name = append(name, '.')
	for c := p.next(); c != '"'; c = p.next() {
		if c == '\\' {
			c = p.next()
		}
		if c == '\n' {
			return "", false
		}
		name = append(name, c)
	}
	return string(name), p.next() == ']'
}

func (p *configParser) value() (_ string, ok bool) {
	p.take(func(c byte) bool { return c == ' ' || c == '\t' })
	if c := p.next(); c != '=' {
		return "true", c == '\n'
	}
	var value, blanks []byte
	quoted := false
	for c := p.next(); c != '\n'; c = p.next() {
		switch isComment := c == '#' || c == ';'; {
		case !quoted && isComment:
			p.skipLine()
			continue
		case !quoted && isBlank(c):
			if len(value) > 0 {
				blanks = append(blanks, c)
			}
			continue
		}
		value, blanks = append(value, blanks...), nil
		switch c {
		case '"':
			quoted = !quoted
		case '\\':
			escaped, known := configEscapes[p.next()]
			if !known {
				return "", false
			}
			value = append(value, escaped...)
		default:
			value = append(value, c)
		}
	}
	return string(value), !quoted
}

var configEscapes = map[byte]string{'\n': "", 't': "\t", 'b': "\b", 'n': "\n", '\\': `\`, '"': `"`}
