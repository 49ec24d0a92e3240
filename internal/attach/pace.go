package attach

import "time"

const (
	// briskEvery paces the status lines, however fast commands come.
	briskEvery = 200 * time.Millisecond
	// briskRounds lets a command's record catch up with what its pane has drawn.
	briskRounds = 3
	// idleEvery is for the changes that draw nothing, such as a window out of view.
	idleEvery = time.Second
)

// pace ticks briskly while the person's screen changes, and slowly once it is
// still. A command that starts or ends draws something, as does a move to another pane.
type pace struct {
	*time.Ticker
	// brisk counts the quick ticks to come.
	brisk int
}

func newPace() *pace { return &pace{time.NewTicker(briskEvery), briskRounds} }

func (p *pace) stir() {
	if p.brisk == 0 {
		p.Reset(briskEvery)
	}
	p.brisk = briskRounds
}

// ticked follows each receive from the ticker.
func (p *pace) ticked() {
	if p.brisk == 1 {
		p.Reset(idleEvery)
	}
	p.brisk = max(0, p.brisk-1)
}
