package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/report"
)

// thresholdsFlag returns the --fail-on flag. It is repeatable.
func thresholdsFlag(into *[]findings.Threshold) pflag.Value {
	return flagOf(into, "NAME=VALUE,...", func(text string) ([]findings.Threshold, error) {
		list, err := parseThresholds(text)
		return append(*into, list...), err
	})
}

// parseThresholds reads a list, or "none".
func parseThresholds(text string) (list []findings.Threshold, err error) {
	if strings.EqualFold(strings.TrimSpace(text), "none") {
		return nil, nil
	}
	for item := range strings.SplitSeq(text, ",") {
		t, err := parseThreshold(item)
		if err != nil {
			return nil, err
		}
		list = append(list, t)
	}
	return list, nil
}

// A thresholdsValue is a pool's fail_on in the config.
type thresholdsValue struct{ v []findings.Threshold }

func (t *thresholdsValue) UnmarshalText(text []byte) (err error) {
	t.v, err = parseThresholds(string(text))
	return err
}

// thresholds gives a pool those of the last entry that matches it and has any, or else the job's.
func (c *config) thresholds(job []findings.Threshold) func(findings.PoolID) []findings.Threshold {
	overrides := c.overrides()[1:] // the first is the file's top level
	return func(id findings.PoolID) []findings.Threshold {
		for i, p := range slices.Backward(c.Pools) {
			if p.FailOn != nil && id.Matches(&overrides[i]) {
				return p.FailOn.v
			}
		}
		return job
	}
}

func parseThreshold(text string) (t findings.Threshold, err error) {
	at := strings.IndexAny(text, "=<>")
	if at < 0 {
		return t, fmt.Errorf("%q is not NAME=VALUE; write it like throttled=1%%, failed=0, utilisation=80%% or runway=14d", text)
	}
	name, sign, value := strings.ToLower(strings.TrimSpace(text[:at])), text[at], strings.TrimSpace(text[at+1:])
	name = strings.NewReplacer("utilization", "utilisation", "_share", "", "-share", "", "_calls", "", "-calls", "", "waits", "wait", "queued", "wait", "queue", "wait").Replace(name)
	t.Gauge, err = oneOf("threshold", map[string]findings.Gauge{
		"throttled": findings.GaugeThrottled, "failed": findings.GaugeFailed, "utilisation": findings.GaugeUtilisation, "runway": findings.GaugeRunway,
		"wait": findings.GaugeWait,
	})(name)
	switch {
	case err != nil:
	case sign != '=' && (sign == '<') != (t.Gauge == findings.GaugeRunway):
		err = errors.New("runway fails below its threshold, and the others above theirs")
	case t.Gauge == findings.GaugeRunway:
		span, spanErr := parseSpan(value)
		t.Value, err = float64(span)/float64(day), spanErr
	case t.Gauge == findings.GaugeWait:
		span, spanErr := parseSpan(value)
		t.Value, err = span.Seconds(), spanErr
	case t.Gauge == findings.GaugeFailed && !strings.HasSuffix(value, "%"):
		n, countErr := strconv.ParseUint(value, 10, 53)
		t.Value = float64(n)
		if countErr != nil {
			err = fmt.Errorf("%q is neither a number of calls nor a percentage", value)
		}
	case t.Gauge == findings.GaugeThrottled && value == "1":
		err = errors.New("throttled=1 could never be crossed; write 1% if that is meant")
	default:
		if t.Gauge == findings.GaugeFailed {
			t.Gauge = findings.GaugeFailedShare
		}
		t.Value, err = parseShare(value)
	}
	return t, err
}

// tellThresholds names each crossing, and warns of a threshold that the data cannot test.
func tellThresholds(env Env, r *findings.Result) error {
	untold := map[findings.Gauge]int{}
	for _, c := range r.Thresholds.Untold {
		untold[c.Gauge]++
	}
	for _, gauge := range slices.Sorted(maps.Keys(untold)) {
		fmt.Fprintf(env.Stderr, "ratelog: --fail-on %s: the data cannot tell for %d of %d pools\n", gauge, untold[gauge], len(r.Pools))
	}
	if len(r.Thresholds.Crossings) == 0 {
		return nil
	}
	return exitError{errors.New("--fail-on was crossed:\n  " + strings.Join(report.Crossings(r), "\n  ")), exitThreshold}
}
