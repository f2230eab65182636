package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ratelog/ratelog/analyze/findings"
)

// thresholdsFlag returns the --fail-on flag. It is repeatable.
func thresholdsFlag(into *[]findings.Threshold) pflag.Value {
	return flagOf(into, "NAME=VALUE,...", func(text string) ([]findings.Threshold, error) {
		list := *into
		for item := range strings.SplitSeq(text, ",") {
			t, err := parseThreshold(item)
			if err != nil {
				return nil, err
			}
			list = append(list, t)
		}
		return list, nil
	})
}

func parseThreshold(text string) (t findings.Threshold, err error) {
	at := strings.IndexAny(text, "=<>")
	if at < 0 {
		return t, fmt.Errorf("%q is not NAME=VALUE; write it like throttled=1%%, failed=0, utilisation=80%% or runway=14d", text)
	}
	name, sign, value := strings.ToLower(strings.TrimSpace(text[:at])), text[at], strings.TrimSpace(text[at+1:])
	name = strings.NewReplacer("utilization", "utilisation", "_share", "", "-share", "", "_calls", "", "-calls", "").Replace(name)
	t.Gauge, err = oneOf("threshold", map[string]findings.Gauge{
		"throttled": findings.GaugeThrottled, "failed": findings.GaugeFailed, "utilisation": findings.GaugeUtilisation, "runway": findings.GaugeRunway,
	})(name)
	switch {
	case err != nil:
	case sign != '=' && (sign == '<') != (t.Gauge == findings.GaugeRunway):
		err = errors.New("runway fails below its threshold, and the others above theirs")
	case t.Gauge == findings.GaugeRunway:
		span, spanErr := parseSpan(value)
		t.Value, err = float64(span)/float64(day), spanErr
	case t.Gauge == findings.GaugeFailed && !strings.HasSuffix(value, "%"):
		n, countErr := strconv.ParseUint(value, 10, 53)
		if t.Value = float64(n); countErr != nil {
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

// checkThresholds names each crossing, and warns of a threshold that the data cannot test.
func checkThresholds(env Env, r *findings.Result, thresholds []findings.Threshold) error {
	var crossed []string
	for _, t := range thresholds {
		breaches, untold := r.Check(t)
		if untold > 0 {
			fmt.Fprintf(env.Stderr, "ratelog: --fail-on %s: the data cannot tell for %d of %d pools\n", t.Gauge, untold, len(r.Pools))
		}
		for _, b := range breaches {
			gauge := string(t.Gauge)
			if b.Budget.Metered() {
				gauge += " of " + b.Budget.String()
			}
			crossed = append(crossed, fmt.Sprintf("%q: %s is %s (threshold %s)", b.Pool, gauge, reading(t.Gauge, b.Value), reading(t.Gauge, t.Value)))
		}
	}
	if len(crossed) == 0 {
		return nil
	}
	return exitError{errors.New("--fail-on was crossed:\n  " + strings.Join(crossed, "\n  ")), exitThreshold}
}

func reading(g findings.Gauge, value float64) string {
	switch g {
	case findings.GaugeFailed:
		return fmt.Sprintf("%.0f", value)
	case findings.GaugeRunway:
		return fmt.Sprintf("%.4g days", value)
	default:
		return fmt.Sprintf("%.4g%%", 100*value)
	}
}
