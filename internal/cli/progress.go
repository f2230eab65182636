package cli

import (
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressDelay keeps the bar from flashing up on a short run.
const progressDelay = 500 * time.Millisecond

// A progress shows how far one step has come, on stderr if that is a terminal.
type progress struct {
	env   Env
	step  string
	shown bool
	from  time.Time
	bar   *progressbar.ProgressBar
}

func newProgress(env Env, step string) *progress {
	_, isTerminal := terminalWidth(env.Stderr)
	return &progress{env: env, step: step, shown: isTerminal && env.Getenv("TERM") != "dumb", from: env.Now().Add(progressDelay)}
}

// set takes the work done and its total, which is 0 if unknown. The bar goes when they meet.
func (p *progress) set(done, total int64) {
	if !p.shown || p.bar == nil && p.env.Now().Before(p.from) {
		return
	}
	if done == total {
		p.clear()
		return
	}
	if total == 0 {
		total = -1
	}
	if p.bar == nil {
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p.env.Stderr), progressbar.OptionSetDescription(p.step),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(30),
			progressbar.OptionSetSpinnerChangeInterval(0), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(done) // a terminal that cannot be written to loses only the bar
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
		p.bar = nil
	}
}
