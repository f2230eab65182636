package analyze

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
)

func poolNames(r *Result) string {
	var names []string
	for _, p := range r.Pools {
		names = append(names, p.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func account(name string) change { return func(a *record.Attempt) { a.Account = name } }

func TestPools(t *testing.T) {
	log := []record.Attempt{
		with(small(0), to("openai", "gpt-4.1"), account("a")),
		with(small(1), to("openai", "gpt-4.1-2025-04-14"), account("a")),
		with(throttled(2, record.TPM), to("openai", "gpt-4.1")), // an error without the account's header
		with(small(3), to("openai", "gpt-4.1-mini"), account("a")),
		with(small(4), to("openai", "gpt-4.1-mini"), account("b")),
		with(small(5), to("anthropic", "claude-opus-4-5-20251101")),
		with(small(6), to("anthropic", "claude-opus-4-6")),
		with(small(7), to("anthropic", "claude-opus-5")),
	}
	r := analyse(t, log, Options{})
	equal(t, "pools", poolNames(r), "anthropic/claude-opus-4.x anthropic/claude-opus-5 openai/gpt-4.1-mini@a openai/gpt-4.1-mini@b openai/gpt-4.1@a")
	equal(t, "worst first", fmt.Sprint(r.Pools[0].Models, r.Pools[0].Totals.Attempts), "[gpt-4.1 gpt-4.1-2025-04-14] 3")
	for pattern, want := range map[string]string{
		"gpt-4.1":               "openai/gpt-4.1@a",
		"Anthropic":             "anthropic/claude-opus-4.x anthropic/claude-opus-5",
		"claude-opus-4-6":       "anthropic/claude-opus-4.x",
		"mini":                  "openai/gpt-4.1-mini@a openai/gpt-4.1-mini@b",
		"openai/gpt-4.1-mini@b": "openai/gpt-4.1-mini@b",
	} {
		equal(t, pattern, poolNames(analyse(t, log, Options{Pools: []string{pattern}})), want)
	}
	joined := []quota.Override{{Match: record.Source{Provider: "anthropic", Model: "claude-*"}, Pool: "all"}}
	equal(t, "joined by the config", poolNames(analyse(t, log, Options{Overrides: joined, Pools: []string{"anthropic"}})), "anthropic/all")
	_, err := Run(t.Context(), tableOf(t, log), Options{Pools: []string{"llama"}})
	equal(t, "no match lists the pools", strings.Contains(fmt.Sprint(err), "openai/gpt-4.1@a"), true)
}

func TestPeriod(t *testing.T) {
	log := repeat(10, 0, 86_400, small)
	equal(t, "since and until", analyse(t, log, Options{Since: after(86_400), Until: after(3 * 86_400)}).Totals.Calls, 2)
	equal(t, "last", analyse(t, log, Options{Last: 7 * 24 * time.Hour}).Totals.Calls, 7)
	equal(t, "last before until", analyse(t, log, Options{Last: 48 * time.Hour, Until: after(3 * 86_400)}).Period.Start, after(86_400))
	_, err := Run(t.Context(), tableOf(t, log), Options{Since: after(20 * 86_400)})
	equal(t, "an empty period gives the input's", strings.Contains(fmt.Sprint(err), "from 2026-11-02T00:00:00Z to 2026-11-11"), true)
}

func TestCostNeedsPrices(t *testing.T) {
	log := []record.Attempt{with(ok(0, 1_000_000, 100_000), cached(400_000))}
	withheld(t, "without", only(t, log, Options{}).Cost)
	prices := []quota.Override{{Prices: &quota.Prices{Input: 3, Output: 15, CacheRead: new(0.3)}}}
	known(t, "with", only(t, log, Options{Overrides: prices}).Cost, 3.42) // 1.80 + 1.50 + 0.12
}

func TestFullDiskIsAnError(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	t.Setenv("TMP", os.Getenv("TMPDIR"))
	_, err := Run(t.Context(), tableWithin(t, repeat(30_000, 0, 1, small), 1<<20), Options{})
	equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "TMPDIR"), true)
}
