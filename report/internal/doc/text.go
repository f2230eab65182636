package doc

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// Text is a line of prose with light markup: *strong*, `code`, {a user's name},
// and ~ for a space that no line breaks at. Constants are Text as they stand.
// Any other string must come through [Plain], [Name] or [Code].
type Text string

// Plain returns s with no markup, and with control characters spelled out.
func Plain(s string) Text {
	var b strings.Builder
	for _, r := range s {
		switch {
		case strings.ContainsRune("\\*`{}~", r):
			b.WriteByte('\\')
			b.WriteRune(r)
		case unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			b.WriteString(`\` + strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			b.WriteRune(r)
		}
	}
	return Text(b.String())
}

// Name returns a name taken from the user's data.
func Name(s string) Text { return "{" + Plain(s) + "}" }

// Code returns something to be typed.
func Code(s string) Text { return "`" + Plain(s) + "`" }

// Textf is [fmt.Sprintf] for Text.
func Textf(format string, args ...Text) Text {
	values := make([]any, len(args))
	for i, a := range args {
		values[i] = a
	}
	return Text(fmt.Sprintf(format, values...))
}

// Join joins the parts that are not empty.
func Join(sep Text, parts ...Text) Text {
	var joined Text
	for _, p := range parts {
		if joined != "" && p != "" {
			joined += sep
		}
		joined += p
	}
	return joined
}

// A Style is how a span is set.
type Style struct{ Strong, Code, Name bool }

// A Span is a run of characters in one style.
type Span struct {
	Text string
	Style
}

// Spans returns t without its markup.
func (t Text) Spans() []Span {
	var spans []Span
	t.scan(func(r rune, style Style, _ bool) { spans = appendSpan(spans, Span{string(r), style}) })
	return spans
}

// Bare returns t's characters alone.
func (t Text) Bare() string {
	var b strings.Builder
	t.scan(func(r rune, _ Style, _ bool) { b.WriteRune(r) })
	return b.String()
}

// scan yields each character, and whether a line should break there.
func (t Text) scan(yield func(r rune, style Style, breaks bool)) {
	var style Style
	escaped := false
	for _, r := range t {
		switch {
		case escaped:
			escaped = false
			yield(r, style, false)
		case r == '\\':
			escaped = true
		case r == '*':
			style.Strong = !style.Strong
		case r == '`':
			style.Code = !style.Code
		case r == '{' || r == '}':
			style.Name = r == '{'
		case r == '~':
			yield(' ', style, false)
		default:
			yield(r, style, r == ' ' && !style.Code)
		}
	}
}

func appendSpan(spans []Span, s Span) []Span {
	if n := len(spans) - 1; n >= 0 && spans[n].Style == s.Style {
		spans[n].Text += s.Text
		return spans
	}
	return append(spans, s)
}
