package cli

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/ratelog/ratelog/analyze"
	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
)

// A parsed is a flag that a function reads.
type parsed[T any] struct {
	into  *T
	kind  string
	parse func(string) (T, error)
}

// flagOf returns a flag that stores its parsed value. Help shows kind as the value's name.
func flagOf[T any](into *T, kind string, parse func(string) (T, error)) pflag.Value {
	return parsed[T]{into, kind, parse}
}

func (p parsed[T]) String() string { return "" }
func (p parsed[T]) Type() string   { return p.kind }

func (p parsed[T]) Set(text string) (err error) {
	*p.into, err = p.parse(strings.TrimSpace(text))
	return err
}

// optional adapts a parser to a flag whose absence matters.
func optional[T any](parse func(string) (T, error)) func(string) (*T, error) {
	return func(text string) (*T, error) {
		v, err := parse(text)
		return &v, err
	}
}

// limitsFlag returns the --limit flag. It is repeatable.
func limitsFlag(into *quota.Limits) pflag.Value {
	return flagOf(into, "BUDGET=N,...", func(text string) (quota.Limits, error) { return parseLimits(*into, text) })
}

func parseLimits(limits quota.Limits, text string) (quota.Limits, error) {
	if limits == nil {
		limits = quota.Limits{}
	}
	// A comma before a digit groups thousands.
	text = regexp.MustCompile(`,(\d)`).ReplaceAllString(text, "\x00$1")
	for pair := range strings.SplitSeq(text, ",") {
		name, amount, ok := strings.Cut(strings.ReplaceAll(pair, "\x00", ","), "=")
		if !ok {
			return nil, fmt.Errorf("%q is not BUDGET=N; write it like tpm=450k,rpm=500", name)
		}
		budget, err := parseBudget(name)
		if err != nil {
			return nil, err
		}
		if limits[budget], err = parseAmount(amount); err != nil {
			return nil, err
		}
	}
	return limits, nil
}

func parseBudget(name string) (record.Budget, error) {
	name = strings.TrimSpace(name)
	if b, ok := record.ParseBudget(name); ok && b.Metered() {
		return b, nil
	}
	var names []string
	for _, b := range record.MeteredBudgets() {
		names = append(names, b.String())
	}
	return 0, unknownName("budget", name, names)
}

// parseAmount reads a positive whole number such as 10000, 10,000, 450k or 2.5M.
func parseAmount(text string) (int64, error) {
	m := regexp.MustCompile(`^(\d+|\d{1,3}(?:[,_ ]\d{3})+)(\.\d+)? ?([kKmMbBgG]?)$`).FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return 0, fmt.Errorf("%q is not an amount; write it like 10000, 450k or 2M", text)
	}
	if m[2] != "" && m[3] == "" && m[2] != ".0" {
		return 0, fmt.Errorf("%q could be a fraction or thousands; write a whole number such as 10000, or 10k", text)
	}
	n, err := strconv.ParseFloat(strings.NewReplacer(",", "", "_", "", " ", "").Replace(m[1])+m[2], 64)
	n = math.Round(n * map[string]float64{"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "g": 1e9}[strings.ToLower(m[3])])
	if err != nil || n < 1 || n > 1e14 {
		return 0, fmt.Errorf("%q is out of range; it must be from 1 to 100,000B", text)
	}
	return int64(n), nil
}

const day = 24 * time.Hour

// parseSpan reads a positive duration, in Go's units or in days or weeks.
func parseSpan(text string) (time.Duration, error) {
	text = strings.ToLower(strings.ReplaceAll(text, " ", ""))
	d, err := time.ParseDuration(text)
	for suffix, unit := range map[string]time.Duration{"d": day, "w": 7 * day} {
		if number, ok := strings.CutSuffix(text, suffix); ok {
			d, err = time.ParseDuration(number + "s")
			if d > 10_000*time.Second {
				d = 0
			}
			d *= unit / time.Second
		}
	}
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%q is not a length of time; write it like 90s, 12h, 7d or 4w", text)
	}
	return d, nil
}

// parseShare reads 20% or 0.2.
func parseShare(text string) (float64, error) {
	number, percent := strings.CutSuffix(text, "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	switch {
	case err != nil || !(n >= 0 && n <= 1e6):
		return 0, fmt.Errorf("%q is not a share; write it like 20%%", text)
	case percent:
		return n / 100, nil
	case n > 1:
		return 0, fmt.Errorf("%q could be a percentage or a multiple; write %s%% if it is a percentage", text, text)
	}
	return n, nil
}

func parseTarget(text string) (float64, error) {
	share, err := parseShare(text)
	if err == nil && (share < 0.5 || share > 1) {
		err = errors.New("the target must be from 50% to 100%")
	}
	return share, err
}

// parseFactor reads 2, 1.5x or 150%.
func parseFactor(text string) (float64, error) {
	number, percent := strings.CutSuffix(strings.TrimSuffix(strings.ToLower(text), "x"), "%")
	n, err := strconv.ParseFloat(number, 64)
	if percent {
		n /= 100
	}
	if err != nil || !(n > 0 && n <= 1000) {
		return 0, fmt.Errorf("%q is not a multiple from 0 to 1000; write it like 1.5x", text)
	}
	return n, nil
}

// parseGrowth reads 50%, 2x, 10%/week or 25%/month.
func parseGrowth(text string) (g analyze.Growth, err error) {
	rate, per, compound := strings.Cut(strings.ToLower(text), "/")
	if compound {
		g.Per = map[string]time.Duration{"day": day, "week": 7 * day, "month": 30 * day, "year": 365 * day}[per]
		if g.Per == 0 {
			return g, unknownName("period", per, []string{"day", "week", "month", "year"})
		}
	}
	if strings.HasSuffix(rate, "x") {
		g.Rate, err = parseFactor(rate)
		g.Rate--
	} else {
		g.Rate, err = parseShare(rate)
	}
	if err != nil {
		return g, fmt.Errorf("%q is not growth; write it like 50%%, 2x or 10%%/week", text)
	}
	return g, nil
}

// parseTime reads a date or a time, in zone unless it carries its own offset.
func parseTime(text string, zone *time.Location) (time.Time, error) {
	plain := strings.Replace(strings.TrimSpace(text), " ", "T", 1)
	plain = strings.Replace(plain, " UTC", "Z", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if t, err := time.ParseInLocation(layout, strings.ToUpper(plain), zone); err == nil && t.Year() >= 1970 && t.Year() <= 2200 {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is not a time; write it like 2027-01-31 or 2027-01-31T09:30", text)
}

// unknownName reports a name that is not one of known, and suggests one that is near.
func unknownName(kind, name string, known []string) error {
	for _, k := range known {
		if near(strings.ToLower(name), k) {
			return fmt.Errorf("unknown %s %q; did you mean %q?", kind, name, k)
		}
	}
	return fmt.Errorf("unknown %s %q; use one of %s", kind, name, strings.Join(known, ", "))
}

// near reports whether a and b differ by one letter added or dropped, or two swapped.
func near(a, b string) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	return a != "" && a[1:] == b || b != "" && b[1:] == a ||
		len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0] && a[2:] == b[2:]
}

// parseBytes reads a size such as 512MB or 2G.
func parseBytes(text string) (int64, error) {
	lower := strings.ToLower(text)
	n, err := parseAmount(strings.TrimSuffix(strings.TrimSuffix(lower, "b"), "i"))
	if err != nil || n < 1e6 {
		return 0, fmt.Errorf("%q is not a size of 1MB or more; write it like 512MB or 2GB", text)
	}
	return n, nil
}

// parseStretch reads FROM..TO. TO is not included, and may be a time of day on the date of FROM.
func parseStretch(text string, zone *time.Location) (s findings.Interval, err error) {
	from, to, isRange := strings.Cut(text, "..")
	if !isRange {
		return s, fmt.Errorf("%q is not a stretch; write FROM..TO, such as 2027-01-04..2027-01-05 or 2027-01-04T11:00..11:30", text)
	}
	s.Start, err = parseTime(strings.TrimSpace(from), zone)
	if err != nil {
		return s, err
	}
	to = strings.TrimSpace(to)
	if isTimeOfDay := strings.Contains(to, ":") && len(to) <= len(time.TimeOnly); isTimeOfDay {
		to, zone = s.Start.Format(time.DateOnly)+"T"+to, s.Start.Location()
	}
	s.End, err = parseTime(to, zone)
	if err == nil && !s.Start.Before(s.End) {
		err = fmt.Errorf("%q does not end after it begins; the end is not included, so one day is 2027-01-04..2027-01-05", text)
	}
	return s, err
}
