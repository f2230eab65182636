package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/internal/remedy"
)

// registerScenario adds the flags that change the traffic and price it and, withClients, those of the remedies that change the clients.
func (in *inputFlags) registerScenario(cmd *cobra.Command, withClients bool) {
	f, s := cmd.Flags(), &in.analysis.Scenario
	f.Var(listFlag(&s.Scales, "[SERVICE=]MULTIPLE", parseScale), "scale", "multiply all traffic or one service's, on top of measured growth, such as search=3x; repeatable")
	f.Var(listFlag(&s.Moves, "SERVICE=PROVIDER/MODEL", parseMove), "move", "send a service's calls to another model or pool; repeatable")
	for _, r := range remedy.Table {
		if r.Flag != "" && (r.Edit != nil || withClients) {
			registerFix(f, &r, &s.Fixes)
		}
	}
	f.StringVar(&in.prices, "prices", "", "a price catalogue `FILE`, in the format of LiteLLM or models.dev")
	f.Uint64Var(&in.analysis.Seed, "seed", 0, "the `NUMBER` that seeds scaling and jitter")
}

// listFlag returns a repeatable flag.
func listFlag[T any](into *[]T, kind string, parse func(string) (T, error)) pflag.Value {
	return flagOf(into, kind, func(text string) ([]T, error) {
		v, err := parse(text)
		return append(*into, v), err
	})
}

func registerFix(f *pflag.FlagSet, r *remedy.Remedy, into *[]findings.Fix) {
	// A later flag replaces an earlier one, unless each names a service.
	others := func() []findings.Fix {
		return slices.DeleteFunc(*into, func(fix findings.Fix) bool { return fix.Kind == r.Kind })
	}
	switch r.Takes {
	case remedy.Tokens:
		f.Var(flagOf(into, "TOKENS", func(text string) ([]findings.Fix, error) {
			tokens, err := parseAmount(text)
			return append(others(), findings.Fix{Kind: r.Kind, Tokens: tokens}), err
		}), r.Flag, r.Usage)
	case remedy.Service:
		f.Var(listFlag(into, "SERVICE", func(name string) (findings.Fix, error) {
			if name == "" {
				return findings.Fix{}, errors.New("name a service")
			}
			return findings.Fix{Kind: r.Kind, Service: findings.Name(name)}, nil
		}), r.Flag, r.Usage)
	case remedy.Nothing:
		f.BoolFunc(r.Flag, r.Usage, func(text string) error {
			on, err := strconv.ParseBool(text)
			*into = others()
			if on {
				*into = append(*into, findings.Fix{Kind: r.Kind})
			}
			return err
		})
	}
}

func parseScale(text string) (s findings.Scale, err error) {
	if service, factor, found := strings.CutLast(text, "="); found {
		s.Service, text = findings.Name(strings.TrimSpace(service)), strings.TrimSpace(factor)
		if s.Service == "" {
			return s, errors.New("name a service before the =, as in search=3x")
		}
	}
	s.Factor, err = parseFactor(text)
	return s, err
}

func parseMove(text string) (findings.Move, error) {
	service, to, _ := strings.Cut(text, "=")
	m := findings.Move{Service: findings.Name(strings.TrimSpace(service)), To: findings.Name(strings.TrimSpace(to))}
	if m.Service == "" || m.To == "" {
		return m, errors.New("write it as SERVICE=PROVIDER/MODEL, such as search=anthropic/claude-sonnet-5")
	}
	return m, nil
}

// A horizon is a length of time after the log, or a date.
type horizon struct {
	span time.Duration
	// date is read once the time zone is known.
	date string
}

func parseHorizon(text string) (horizon, error) {
	if _, err := parseTime(text, time.UTC); err == nil {
		return horizon{date: text}, nil
	}
	span, err := parseSpan(text)
	if err != nil {
		err = fmt.Errorf("%q is neither a date nor a length of time; write it like 2027-03-01, 90d or 12w", text)
	}
	return horizon{span: span}, err
}
