package tracking

import "bytes"

// styledBytes is how much of each end of a coloured output is kept with its escape sequences.
const styledBytes = 96 << 10

// Styled returns the start and the end of a finished command's output as the terminal got
// them. It is nil if the output had no escape sequence. [Tracker.Output] has the text itself.
func (t *Tracker) Styled(id ID) []byte { return t.store.Styled(id) }

// noteEscapes is given each piece of the output.
func (c *collector) noteEscapes(data []byte) {
	c.hasEscapes = c.hasEscapes || bytes.Contains(data, []byte("\x1b["))
}

// saveStyled stores what [Tracker.Styled] returns. If that fails, only colours are lost.
func (c *collector) saveStyled(start int64) {
	if !c.hasEscapes {
		return
	}
	var raw []byte
	keep := func(data []byte, _ int64) { raw = append(raw, data...) }
	spool := c.driver.pane.spool
	if c.at-start > 2*styledBytes {
		_, _ = spool.Read(start, start+styledBytes, keep)
		raw, start = append(raw, "\r\n\x1b[m"...), c.at-styledBytes
	}
	_, _ = spool.Read(start, c.at, keep)
	_ = c.driver.server.tracker.store.SaveStyled(c.rec.ID, raw)
}
