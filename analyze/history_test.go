package analyze

import (
	"strconv"
	"strings"
	"testing"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/stats"

	"github.com/ratelog/ratelog/instrument/record"
)

func TestHistoryOfOneConversation(t *testing.T) {
	var log []record.Attempt
	for i, in := range []int64{1000, 1600, 2400, 900, 1500} { // the fourth turn is compacted
		a := with(ok(float64(10*i), in, 100), talk("c"), service("chat"), cached(in/2), to("anthropic", "claude-opus-5"))
		a.Turn = record.CountOf(int64(1 + i/3))
		log = append(log, a)
	}
	h := only(t, log, Options{Limits: limits{record.ITPM: 10_000}}).History
	known(t, "growth", h.GrowthPerTurn, 600) // of -1,500, 600, 600 and 800
	equal(t, "compactions", h.Compactions, 1)
	known(t, "resent", h.ResentShare, stats.Tidy((1100+1700+1000)/7400.0))
	known(t, "context", h.MeanContext, 1480)
	known(t, "charged", h.MeanCharged, 740)
	known(t, "calls per message", h.CallsPerMessage, 2.5)
	// Turn 16 has 1,000 + 15 x 600 = 10,000 tokens, which just fits.
	known(t, "outgrows", h.Outgrows, findings.Outgrows{Budget: record.ITPM, Limit: 10_000, Turn: 17, OnCacheMiss: true, LongestSeen: 5})
	top := h.Heaviest[0]
	known(t, "its own growth", top.GrowthPerTurn, 600)
	top.GrowthPerTurn = nil
	equal(t, "heaviest", top, findings.Conversation{Name: "c", Service: "chat", Turns: 5, InputTokens: 7400, Share: 1, FirstInput: 1000, MaxInput: 2400, Compactions: 1})
}

func TestHistoryIsWithheldWithoutConversations(t *testing.T) {
	h := only(t, repeat(5, 0, 1, small), Options{}).History
	withheld(t, "growth", h.GrowthPerTurn)
	equal(t, "says what would tell", strings.Contains(h.Withheld, "conversation_id"), true)
}

func TestConversationsOutlastALongPause(t *testing.T) {
	const n = 33_000
	var log []record.Attempt
	for i := range 2 * n { // each has its second turn nine hours after its first
		log = append(log, with(ok(float64(i), int64(1000+300*(i/n)), 10), talk(strconv.Itoa(i%n))))
	}
	h := only(t, log, Options{}).History
	equal(t, "conversations", h.Conversations, n)
	equal(t, "steps", h.Steps, n)
}
