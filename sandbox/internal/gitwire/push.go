package gitwire

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
)

// maxCommands bounds the lines before a push's pack, in bytes.
const maxCommands = 4 << 20

const flushPacket = "0000"

// ObjectID is a SHA-1 or SHA-256 hash, in lower-case hex.
type ObjectID string

// IsValid reports whether the ID has the right form.
func (id ObjectID) IsValid() bool {
	return (len(id) == 40 || len(id) == 64) && strings.Trim(string(id), "0123456789abcdef") == ""
}

// IsZero reports whether the ID stands for no object.
func (id ObjectID) IsZero() bool { return strings.Trim(string(id), "0") == "" }

// Update is one ref's change. The server makes it only if the ref is at Old.
type Update struct {
	Old, New ObjectID
	Ref      string
}

// Push is the start of what git sends to git-receive-pack.
type Push struct {
	Updates      []Update
	Capabilities []string
	// Options are those of git push -o.
	Options []string
	// Raw is all that was read. A pack may follow it.
	Raw []byte
}

// ReadPush reads a push's commands and options, and no further. It refuses any line that it does not
// understand, so that a server cannot find a command where we saw none.
func ReadPush(r io.Reader) (p Push, err error) {
	var raw bytes.Buffer
	r = io.TeeReader(io.LimitReader(r, maxCommands), &raw)
	err = readList(r, p.addLine)
	// However a server splits the capabilities, it must not find options where we read none.
	if err == nil && strings.Contains(strings.Join(p.Capabilities, " "), "push-options") {
		err = readList(r, func(option string) error {
			p.Options = append(p.Options, option)
			return nil
		})
	}
	switch {
	case raw.Len() == maxCommands:
		return p, fmt.Errorf("the push's list of refs is longer than %d MB: push fewer at once", maxCommands>>20)
	case err == nil:
		p.Raw = raw.Bytes()
	}
	return p, err
}

// readList passes on each line up to a flush packet.
func readList(r io.Reader, add func(line string) error) error {
	for {
		line, isFlush, err := readPacket(r)
		if err != nil || isFlush {
			return err
		}
		if err := add(strings.TrimSuffix(line, "\n")); err != nil {
			return err
		}
	}
}

func readPacket(r io.Reader) (line string, isFlush bool, err error) {
	var head [4]byte
	if _, err := io.ReadFull(r, head[:]); err != nil || string(head[:]) == flushPacket {
		return "", err == nil, err
	}
	size, err := strconv.ParseUint(string(head[:]), 16, 16)
	if err != nil || size <= uint64(len(head)) {
		return "", false, fmt.Errorf("the push has a bad packet length %q", head)
	}
	data := make([]byte, int(size)-len(head))
	_, err = io.ReadFull(r, data)
	return string(data), false, err
}

func (p *Push) addLine(line string) error {
	line, capabilities, _ := strings.Cut(line, "\x00")
	p.Capabilities = append(p.Capabilities, strings.Fields(capabilities)...)
	fields := strings.Split(line, " ")
	switch {
	case fields[0] == "push-cert":
		return errors.New("a signed push cannot be made from the sandbox: add --no-signed")
	case strings.ContainsAny(capabilities, "\x00\n"):
	case len(fields) == 2 && fields[0] == "shallow" && ObjectID(fields[1]).IsValid():
		return nil
	case len(fields) == 3:
		if u := (Update{ObjectID(fields[0]), ObjectID(fields[1]), fields[2]}); u.isValid() {
			p.Updates = append(p.Updates, u)
			return nil
		}
	}
	return fmt.Errorf("the push has a line that is no ref update: %.200q", line)
}

func (u Update) isValid() bool {
	const maxRef = 4096
	isPlainRef := strings.HasPrefix(u.Ref, "refs/") && len(u.Ref) <= maxRef && !strings.ContainsFunc(u.Ref, func(r rune) bool { return r <= ' ' || r == 0x7f })
	return isPlainRef && u.Old.IsValid() && u.New.IsValid() && len(u.Old) == len(u.New)
}

// Refusal returns the server's report that it has refused each update.
func (p Push) Refusal(reason string) []byte {
	var report []byte
	if slices.Contains(p.Capabilities, "report-status") || slices.Contains(p.Capabilities, "report-status-v2") {
		report = appendPacket(report, "unpack ok\n")
		for _, u := range p.Updates {
			report = appendPacket(report, "ng "+u.Ref+" "+reason+"\n")
		}
		report = append(report, flushPacket...)
	}
	if !slices.Contains(p.Capabilities, "side-band-64k") {
		return report
	}
	const dataBand, partSize = "\x01", 32 << 10
	var banded []byte
	for part := range slices.Chunk(report, partSize) {
		banded = appendPacket(banded, dataBand+string(part))
	}
	return append(banded, flushPacket...)
}

func appendPacket(to []byte, data string) []byte {
	return fmt.Appendf(to, "%04x%s", len(data)+len(flushPacket), data)
}
