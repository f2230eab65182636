package table_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/table"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// fill adds attempts in batches of that size, the last batch first.
func fill(tb testing.TB, opt table.Options, size int, attempts ...record.Attempt) *table.Table {
	tb.Helper()
	t := table.New(opt)
	tb.Cleanup(func() { t.Close() })
	b := t.NewBatch()
	for order, some := range slices.Backward(slices.Collect(slices.Chunk(attempts, size))) {
		b.Order = uint64(order)
		for i := range some {
			if err := b.Append(&some[i]); err != nil {
				tb.Fatal(err)
			}
		}
		if err := b.Flush(); err != nil {
			tb.Fatal(err)
		}
	}
	if err := t.Finish(tb.Context()); err != nil {
		tb.Fatal(err)
	}
	return t
}

func scan(tb testing.TB, t *table.Table, sel *table.Selection) (attempts []record.Attempt, repeats int64) {
	tb.Helper()
	for c := range sel.Chunks() {
		for row := range c.Len() {
			attempts = append(attempts, c.Attempt(row))
		}
		repeats += int64(c.Repeats)
	}
	if err := t.Err(); err != nil {
		tb.Fatal(err)
	}
	return attempts, repeats
}

func TestScanGivesBackEveryAttemptInOrder(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		// Counts of every width, times that tie or lie years apart, and few or many sources.
		count := func(bits int) record.Count { return record.CountOf(random.Int64N(1<<bits) - 1) }
		spread, sources, width := int64(1)<<(random.IntN(58)+1), 1+random.IntN(1<<random.IntN(12)), 1+random.IntN(50)
		attempts := make([]record.Attempt, 1+random.IntN(3*table.BatchRows))
		for i := range attempts {
			a := record.Attempt{
				Start: noon.Add(time.Duration(random.Int64N(spread))), Duration: time.Duration(random.IntN(1e6)) * time.Microsecond,
				Model: fmt.Sprint(random.IntN(sources)), Tenant: strings.Repeat("t", random.IntN(12)),
				Conversation: strings.Repeat("c", random.IntN(40)), SpanID: fmt.Sprint(i), Outcome: record.Outcome(random.IntN(record.NumOutcomes)),
				Usage: record.Usage{Input: count(width), Output: count(9)}, MaxTokens: record.CountOf(1024), Weight: float64(random.IntN(3)),
			}
			a.Readings[record.Concurrency].ResetMS = count(62)
			attempts[i] = a
		}
		filled := fill(t, table.Options{KeepText: true, Memory: 1 << random.IntN(22)}, 1+random.IntN(1<<(3+random.IntN(10))), attempts...)
		slices.SortStableFunc(attempts, func(a, b record.Attempt) int { return a.Start.Compare(b.Start) })
		if got, repeats := scan(t, filled, filled.Select(filled.Sources(), 0, 0)); !slices.Equal(got, attempts) || repeats != 0 {
			t.Fatalf("seed %d: got %d attempts and %d repeats, want %d in order", seed, len(got), repeats, len(attempts))
		}
		if first, last := filled.Span(); first != attempts[0].Start.UnixNano() || last != attempts[len(attempts)-1].Start.UnixNano() {
			t.Errorf("seed %d: got a span of %d to %d", seed, first, last)
		}

		id, since, until := filled.Sources()[0], attempts[len(attempts)/3].Start, attempts[len(attempts)*2/3].Start
		want := slices.DeleteFunc(attempts, func(a record.Attempt) bool {
			return a.Source != filled.Source(id) || a.Start.Before(since) || !a.Start.Before(until)
		})
		if got, _ := scan(t, filled, filled.Select([]table.SourceID{id}, since.UnixNano(), until.UnixNano())); !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %d selected attempts, want %d", seed, len(got), len(want))
		}
	}
}

func TestRepeatsNeedTheSameIdentityAndMillisecond(t *testing.T) {
	for name, c := range map[string]struct {
		a, b    record.Attempt
		later   time.Duration
		repeats int64
	}{
		"one span":                 {a: record.Attempt{SpanID: "s"}, b: record.Attempt{SpanID: "s"}, later: 999 * time.Microsecond, repeats: 1},
		"one request":              {a: record.Attempt{RequestID: "r"}, b: record.Attempt{RequestID: "r"}, repeats: 1},
		"one attempt of a call":    {a: record.Attempt{CallID: "c", Retries: record.CountOf(0)}, b: record.Attempt{CallID: "c", Retries: record.CountOf(0)}, repeats: 1},
		"two attempts of a call":   {a: record.Attempt{CallID: "c", Retries: record.CountOf(0)}, b: record.Attempt{CallID: "c", Retries: record.CountOf(1)}},
		"a refusal and its retry":  {a: record.Attempt{RequestID: "r", Outcome: record.Throttled}, b: record.Attempt{RequestID: "r", Outcome: record.OK}},
		"a span id in two traces":  {a: record.Attempt{SpanID: "s", TraceID: "1"}, b: record.Attempt{SpanID: "s", TraceID: "2"}},
		"an id that is used again": {a: record.Attempt{SpanID: "s"}, b: record.Attempt{SpanID: "s"}, later: time.Millisecond},
		"no id":                    {},
	} {
		c.a.Start, c.b.Start, c.b.Usage.Input = noon, noon.Add(c.later), record.CountOf(7)
		filled := fill(t, table.Options{}, 1, c.a, c.b)
		got, repeats := scan(t, filled, filled.Select(filled.Sources(), 0, 0))
		if repeats != c.repeats || len(got) != 2-int(repeats) || got[len(got)-1].Usage.Input.Or(0) != 7 {
			t.Errorf("%s: got %d repeats and %+v", name, repeats, got)
		}
	}
}

func TestNamesAreThoseOfConversationsAndRefusals(t *testing.T) {
	for _, opt := range []table.Options{{}, {Memory: 1}, {KeepText: true}} {
		filled := fill(t, opt, 2,
			record.Attempt{Start: noon, Conversation: "chat", RequestID: "served", Outcome: record.OK},
			record.Attempt{Start: noon, Conversation: "\x1b[2J", RequestID: "refused", Outcome: record.Throttled},
		)
		all := filled.Select(filled.Sources(), 0, 0)
		name := func(f table.Field, text string) string { return all.Name(f, table.IDOf(text), noon.UnixNano()) }
		got := []string{name(table.Conversation, "chat"), name(table.Request, "served"), name(table.Request, "refused"), name(table.Conversation, "\x1b[2J")}
		if got[0] != "chat" || got[1] != "" || got[2] != "refused" || !strings.HasPrefix(got[3], "\ufffd[2J~") {
			t.Errorf("%+v: got %q", opt, got)
		}
		if !all.Has(table.Conversation) || all.Has(table.Input) {
			t.Errorf("%+v: Has is wrong", opt)
		}
	}
}

func TestSimilarIdentifiersHaveDifferentHashes(t *testing.T) {
	var ids []table.ID
	for i := range 100_000 {
		for _, format := range []string{"%d", "%d\x00", "%032x", "%-40d", "conversation-%d-of-a-long-day"} {
			ids = append(ids, table.IDOf(fmt.Sprintf(format, i)))
		}
	}
	slices.SortFunc(ids, cmp.Compare)
	if distinct := len(slices.Compact(ids)); distinct != 500_000 {
		t.Errorf("got %d distinct hashes of 500,000", distinct)
	}
}
