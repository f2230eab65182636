package scalar

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// The believable times, in Unix nanoseconds: the years 2000 to 2099, or the first
// ten years of a log that counts from its own start.
const (
	Earliest       int64 = 946_684_800e9
	Latest         int64 = 4_102_444_800e9
	latestRelative int64 = 315_532_800e9
)

// The ways in which a time can be unusable.
var (
	ErrNotTime  = errors.New("is not a date and time")
	ErrWildTime = errors.New("is not between the years 2000 and 2099")
	ErrRelative = errors.New("counts from the log's start, not from 1970; give its unit with --time-unit (s, ms, us or ns)")
	// ErrAmbiguousDate is no fault of one row: the whole file is spelled so.
	ErrAmbiguousDate = errors.New("could have the day or the month first; export the dates as year-month-day")
)

// Believable reports whether an attempt could have begun at that Unix nanosecond.
func Believable(ns int64) bool { return ns >= Earliest && ns < Latest }

// A Clock turns the times of one log into Unix nanoseconds. The zero value
// takes dates, and epoch times in any unit.
type Clock struct {
	// Zone is that of times written without one. Nil is UTC.
	Zone *time.Location
	// Unit is that of numbers too small to count from 1970.
	Unit time.Duration
	// Relative admits times soon after 1970, which stand for the log's start.
	Relative bool
}

// Check returns ns if it is believable. It never returns 0 without an error.
func (c *Clock) Check(ns int64) (int64, error) {
	switch {
	case Believable(ns):
		return ns, nil
	case ns < 0 || ns >= latestRelative:
		return 0, ErrWildTime
	case !c.Relative:
		return 0, ErrRelative
	}
	return max(ns, 1), nil
}

// Wall returns the instant at which the clock's zone shows what UTC shows at ns.
func (c *Clock) Wall(ns int64) int64 {
	if c.Zone == nil || c.Zone == time.UTC || !Believable(ns) {
		return ns
	}
	t := time.Unix(0, ns).UTC()
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), c.Zone).UnixNano()
}

// Number reads whole+fraction units of time. The unit follows from the size,
// since the believable ranges of the four units do not overlap.
func (c *Clock) Number(whole int64, fraction float64) (int64, error) {
	unit := int64(c.Unit)
	if unit == 0 || whole >= latestRelative/unit {
		for unit = 1e9; unit > 1 && whole >= Latest/unit; {
			unit /= 1000
		}
		if whole >= 0 && whole < Earliest/unit {
			if c.Unit == 0 && whole < 1e15 {
				return 0, ErrRelative
			}
			return 0, ErrWildTime
		}
	}
	if whole < 0 || fraction < 0 {
		return 0, ErrWildTime
	}
	return c.Check(whole*unit + int64(math.Round(fraction*float64(unit))))
}

// Float is Number for a floating-point value.
func (c *Clock) Float(f float64) (int64, error) {
	if !(math.Abs(f) < 9e18) {
		return 0, ErrWildTime
	}
	// The shortest decimal is what the writer meant; the binary value is up to 120 ns off.
	var buf [40]byte
	return c.Text(strconv.AppendFloat(buf[:0], f, 'f', -1, 64))
}

// Text reads a date and time, or a number.
func (c *Clock) Text(text []byte) (int64, error) {
	if len(text) > 80 {
		return 0, ErrNotTime
	}
	if len(text) >= 19 && text[4] == '-' {
		if ns, ok := c.iso(text); ok {
			return c.Check(ns)
		}
	}
	before, after, _ := bytes.Cut(text, []byte("."))
	if whole, ok := Digits(before); ok {
		after = after[:min(len(after), 15)]
		if digits, ok := Digits(after); ok || len(after) == 0 {
			return c.Number(whole, float64(digits)/math.Pow10(len(after)))
		}
	}
	if f, err := Float(text); err == nil {
		if math.Signbit(f) {
			return 0, ErrWildTime
		}
		return c.Float(f)
	}
	return c.spelled(string(text))
}

// iso reads the usual spellings of ISO 8601 without allocating.
func (c *Clock) iso(text []byte) (int64, bool) {
	var buf [96]byte
	s := append(buf[:0], text...)
	if s[10] == ' ' {
		s[10] = 'T'
	}
	zone := bytes.LastIndexAny(s[19:], "Z+-")
	if zone < 0 {
		s = append(s, 'Z')
	} else if len(s[19+zone:]) == len("+00") {
		s = append(s, ":00"...)
	}
	var t time.Time
	if t.UnmarshalText(s) != nil {
		return 0, false
	}
	if zone < 0 {
		return c.Wall(nanoseconds(t)), true
	}
	return nanoseconds(t), true
}

// nanoseconds is UnixNano, but negative where that would overflow.
func nanoseconds(t time.Time) int64 {
	if s := t.Unix(); s < 0 || s >= Latest/1e9 {
		return -1
	}
	return t.UnixNano()
}

var (
	// dateTime splits a time into its date, its time of day and its zone.
	dateTime = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^(.+?)(?:,? +(?:AT +|@ +)?|T|:)(\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([AP]M)? ?(?:Z|UTC|GMT)?(?:([+-]\d\d):?(\d\d)?(?: \(?[A-Z]+\)?)?)?(?: M=.*)?$`)
	})
	numericDate = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\d\d?)([/-])(\d\d?)[/-](\d\d|\d{4})$`) })
	dateLayouts = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "20060102", "2.1.2006", "2.1.06", "2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06",
		"2/Jan/2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Mon, 2 Jan 2006", "Mon Jan 2 2006", "Monday, January 2, 2006",
	}
)

// spelled reads a time as a spreadsheet, a database or a person writes it.
func (c *Clock) spelled(text string) (int64, error) {
	m := dateTime().FindStringSubmatch(strings.ToUpper(strings.ReplaceAll(text, "\u202f", " ")))
	if m == nil {
		if t, err := time.Parse("20060102T150405Z0700", text); err == nil {
			return c.Check(nanoseconds(t))
		}
		return 0, ErrNotTime
	}
	date, clock, half, hours, minutes := m[1], m[2], m[3], m[4], m[5]
	layouts := dateLayouts
	if d := numericDate().FindStringSubmatch(date); d != nil {
		first, _ := strconv.Atoi(d[1])
		second, _ := strconv.Atoi(d[3])
		order := "1/2/"
		if first > 12 {
			order = "2/1/"
		} else if second <= 12 && first != second {
			return 0, ErrAmbiguousDate
		}
		layouts = []string{strings.ReplaceAll(order, "/", d[2]) + "2006"[4-len(d[4]):]}
	}
	clockLayout := " 15:04"
	if half != "" {
		clockLayout = " 3:04"
	}
	if strings.Count(clock, ":") == 2 {
		clockLayout += ":05"
	}
	if half != "" {
		clockLayout += "PM"
	}
	for _, layout := range layouts {
		t, err := time.Parse(layout+clockLayout+" -0700", date+" "+clock+half+" "+cmp.Or(hours, "+00")+cmp.Or(minutes, "00"))
		if err != nil {
			continue
		}
		if rest := strings.ToUpper(text); hours == "" && !strings.HasSuffix(rest, "Z") && !strings.Contains(rest, "UTC") && !strings.Contains(rest, "GMT") {
			return c.Check(c.Wall(nanoseconds(t)))
		}
		return c.Check(nanoseconds(t))
	}
	return 0, ErrNotTime
}
