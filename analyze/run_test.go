package analyze

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/ratelog/ratelog/analyze/findings"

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

// busyDay is that many hours of throttled chats, an hour apart.
func busyDay(hours int) (log []record.Attempt) {
	r := rand.New(rand.NewPCG(9, 9))
	var l limits
	for h := range hours {
		demand := chats(r, false)
		w := strained(demand[:1], false, record.TPM, 1, r)
		if l == nil {
			l = strained(demand, false, record.TPM, 0.6, r).limits
		}
		w.limits, w.evidence = l, statedCause
		log = append(log, all(w.run(demand).log, func(a *record.Attempt) {
			a.Start = a.Start.Add(time.Duration(h) * 2 * time.Hour)
			a.CallID, a.Conversation = fmt.Sprint(h, a.CallID), fmt.Sprint(h, a.Conversation)
		})...)
	}
	return log
}

func TestResultDependsOnlyOnTheAttempts(t *testing.T) {
	log := busyDay(14)
	encode := func(opt Options) string {
		data, err := json.Marshal(analyse(t, log, opt))
		must(t, err)
		return string(data)
	}
	want := encode(Options{})
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(log), func(i, j int) { log[i], log[j] = log[j], log[i] })
	equal(t, "shuffled", encode(Options{}) == want, true)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	equal(t, "on one core", encode(Options{}) == want, true)
}

func TestSampledReplaysTrackTheWholeOne(t *testing.T) {
	log := busyDay(30)
	whole := replayed(t, log, Options{}, Scenario{})
	w := only(t, log, Options{SampleCalls: 25_000}).WhatIf
	equal(t, "sampled", w.Sampled, true)
	between(t, "refused", float64(w.Baseline.RefusedCalls)/float64(whole.RefusedCalls), 0.85, 1.15)
}

func TestFullDiskIsAnError(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "missing"))
	t.Setenv("TMP", os.Getenv("TMPDIR"))
	_, err := Run(t.Context(), tableWithin(t, repeat(10_000, 0, 1, small), 500_000), Options{})
	equal(t, fmt.Sprint(err), strings.Contains(fmt.Sprint(err), "TMPDIR"), true)
}
