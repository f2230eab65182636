package provider

import (
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
)

// maxFigure is far above any real limit. A larger number is taken for noise.
const maxFigure = 1e15

// budgetPhrases are the ways in which errors name a budget. A phrase comes before
// those that it contains, and days before minutes.
var budgetPhrases = []struct {
	text   string
	budget record.Budget
}{
	{"tokens per day", record.TPD},
	{"(tpd)", record.TPD},
	{"requests per day", record.RPD},
	{"(rpd)", record.RPD},
	{"images per min", record.IPM},
	{"input tokens per min", record.ITPM},
	{"(itpm)", record.ITPM},
	{"output tokens per min", record.OTPM},
	{"(otpm)", record.OTPM},
	{"tokens per min", record.TPM},
	{"(tpm)", record.TPM},
	{"requests per min", record.RPM},
	{"(rpm)", record.RPM},
	{"tokens per hour", record.Tokens},
	{"requests per hour", record.Requests},
	{"requests per second", record.Requests},
	{"tokens per second", record.Tokens},
	{"concurren", record.Concurrency},
}

// budgetIn returns the budget that the text names. Text that lists both a
// request and a token limit for the minute names neither.
func budgetIn(text string) record.Budget {
	for _, p := range budgetPhrases {
		if !strings.Contains(text, p.text) {
			continue
		}
		if p.budget == record.TPM && (strings.Contains(text, "requests per min") || strings.Contains(text, "queries and")) {
			break
		}
		return p.budget
	}
	return record.NoBudget
}

// usedOfLimit matches a budget's name with its use and its limit: "tokens per minute (actual/limit): 65605/16000".
var usedOfLimit = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`((?:input |output )?(?:requests|tokens) per [a-z]+)[^\d,.;]{0,20}(\d[\d,]*) ?(?:/|of) ?(\d[\d,]*)`)
})

// exceededWindow reads a text that gives the use and the limit of each of its windows.
// It notes the limits, and returns the longest window that is used up, or NoBudget.
func (q *inquiry) exceededWindow() (exceeded record.Budget) {
	if !q.has(" per ") {
		return record.NoBudget
	}
	for _, m := range usedOfLimit().FindAllStringSubmatch(q.text, record.NumBudgets) {
		b, used, limit := budgetIn(m[1]), leadingCount(m[2]).Or(0), leadingCount(m[3])
		q.stateLimit(b, limit)
		if used >= limit.Or(maxFigure) && (exceeded == record.NoBudget || b.Period() > exceeded.Period()) {
			exceeded = b
		}
	}
	return exceeded
}

// statusLeads come before the status code in SDKs' messages and in error bodies.
var statusLeads = [...]string{"code", "status", "error", "http"}

// statusIn returns the error status that the text gives, or 0.
func statusIn(text string) int {
	if status := leadingStatus(text); status != 0 {
		return status
	}
	for _, lead := range statusLeads {
		for _, rest, found := strings.Cut(text, lead); found; _, rest, found = strings.Cut(rest, lead) {
			if status := leadingStatus(rest); status != 0 {
				return status
			}
		}
	}
	// The Stainless SDKs for Go write: POST "https://…": 429 Too Many Requests.
	if _, rest, found := strings.Cut(text, `": `); found && strings.HasPrefix(text, `post "`) {
		return leadingStatus(rest)
	}
	return 0
}

func leadingStatus(s string) int {
	s = skipPunctuation(s)
	if len(s) < 3 || (s[0] != '4' && s[0] != '5') || !isDigit(s[1]) || !isDigit(s[2]) || (len(s) > 3 && isWordByte(s[3])) {
		return 0
	}
	return int(s[0]-'0')*100 + int(s[1]-'0')*10 + int(s[2]-'0')
}

// skipPunctuation steps from a key to its value, whether the text is JSON, JSON
// quoted inside JSON, or a Python or Go rendering of it.
func skipPunctuation(s string) string { return strings.TrimLeft(s, "\"'\\:=[ \t\n") }

func isDigit(c byte) bool    { return c >= '0' && c <= '9' }
func isWordByte(c byte) bool { return isDigit(c) || (c >= 'a' && c <= 'z') || c == '_' || c == '-' }

// leadingWord returns the identifier that s begins with.
func leadingWord(s string) string {
	n := 0
	for n < len(s) && isWordByte(s[n]) {
		n++
	}
	return s[:n]
}

// leadingCount reads a whole number, which may have thousands separators.
func leadingCount(s string) record.Count {
	n, i := int64(0), 0
	for ; i < len(s) && n < maxFigure; i++ {
		if isDigit(s[i]) {
			n = n*10 + int64(s[i]-'0')
		} else if s[i] != ',' || i == 0 || i+1 == len(s) || !isDigit(s[i+1]) {
			break
		}
	}
	if i == 0 || n >= maxFigure {
		return record.Count{}
	}
	return record.CountOf(n)
}

// countAfter returns the number that follows the first of the leads to have one.
func countAfter(text string, leads ...string) record.Count {
	for _, lead := range leads {
		if _, rest, found := strings.Cut(text, lead); found {
			if n := leadingCount(skipPunctuation(rest)); n.Known() {
				return n
			}
		}
	}
	return record.Count{}
}

// waitIn returns the wait that the text asks for: "try again in 1m26.4s",
// "retry after 6 seconds", or Google's "retryDelay": "48s".
func waitIn(text string) record.Count {
	for _, lead := range [...]string{"retrydelay", "try again in ", "retry after ", "retry in ", "please wait "} {
		_, rest, found := strings.Cut(text, lead)
		if !found {
			continue
		}
		rest = skipPunctuation(rest)
		end := len(rest) - len(strings.TrimLeft(rest, "0123456789.hms"))
		figure, unit := strings.TrimRight(rest[:end], "."), ""
		rest = rest[end:]
		switch {
		case strings.HasPrefix(rest, " second"):
			unit = "s"
		case strings.HasPrefix(rest, " millisecond"):
			unit = "ms"
		case strings.HasPrefix(rest, " minute"):
			unit = "m"
		}
		if wait, err := time.ParseDuration(figure + unit); err == nil {
			return millis(wait)
		}
	}
	return record.Count{}
}

// millis rounds up, so that a wait is never cut short.
func millis(d time.Duration) record.Count {
	return record.CountOf(int64((max(d, 0) + time.Millisecond - 1) / time.Millisecond))
}
