package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/ratelog/ratelog/analyze"
	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/internal/provider"
)

// inputFlags say what to read and how to analyse it. A command registers the
// groups that it has use for, and calls load.
type inputFlags struct {
	config       string
	loaded       *config
	sample       bool
	printQuery   bool
	since, until string
	leaveOut     []string
	horizon      horizon
	prices       string
	read         ingest.Options
	analysis     analyze.Options
}

// register adds the flags for reading.
func (in *inputFlags) register(cmd *cobra.Command) {
	f := cmd.Flags()
	f.SortFlags = false
	f.BoolVar(&in.sample, "sample", false, "use the built-in simulated sample in place of INPUT")
	f.StringVar(&in.since, "since", "", "start of the period, a `TIME` such as 2027-01-04 or 2027-01-04T09:30")
	f.StringVar(&in.until, "until", "", "end of the period, a `TIME` that is not included")
	f.Var(flagOf(&in.analysis.Last, "SPAN", parseSpan), "last", "the period up to --until or the newest attempt, such as 7d")
	f.Var(flagOf(&in.analysis.Zone, "ZONE", parseZone), "tz", "time zone of days, and of times written without one (default UTC)")
	f.StringVar(&in.read.Provider, "provider", "", "the `NAME` of the provider, for records that lack one")
	f.StringVar(&in.read.Model, "model", "", "the `NAME` of the model, for records that lack one")
	f.Var(flagOf(&in.read.Columns, "OURS=THEIRS", in.addColumn), "column", "where a flat log keeps a field, such as input_tokens=prompt; repeatable")
	f.Var(flagOf(&in.read.TimeUnit, "UNIT", parseUnit), "time-unit", "s, ms, us or ns, for times counted from the log's start")
	f.Var(flagOf(&in.read.DateOrder, "ORDER", parseDateOrder), "date-order", "mdy, dmy or ymd, for dates such as 01/09/2027 that no other row settles")
	f.BoolVar(&in.printQuery, "print-query", false, "print the SQL for a ClickHouse URL, and do not run it")
	f.StringVar(&in.config, "config", "", "settings `FILE` (default ratelog.toml, if there is one)")
	f.Var(flagOf(&in.read.Memory, "SIZE", parseBytes), "memory", "memory for data before a temporary file is used (default 350MB)")
}

// registerPools adds the flag that selects pools.
func (in *inputFlags) registerPools(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&in.analysis.Pools, "pool", nil, "only pools of this provider, model or `NAME`; repeatable")
}

// registerLimits adds the flag that states limits.
func (in *inputFlags) registerLimits(cmd *cobra.Command) {
	cmd.Flags().Var(limitsFlag(&in.analysis.Limits), "limit", "limits for pools whose logs do not state them, such as tpm=450k,rpm=500")
}

// registerAsk adds the flags that shape an ask.
func (in *inputFlags) registerAsk(cmd *cobra.Command) {
	f, o := cmd.Flags(), &in.analysis
	f.Var(flagOf(&o.Target, "SHARE", parseTarget), "target", "share of calls that are to pass at the first try (default 99.9%)")
	f.Var(flagOf(&o.Headroom, "SHARE", optional(parseShare)), "headroom", "margin added to every ask (default 20%)")
	f.Var(flagOf(&o.Growth, "GROWTH", optional(parseGrowth)), "growth", "growth in place of the measured one, such as 50%, 2x or 10%/week")
	f.Var(flagOf(&in.horizon, "SPAN|DATE", parseHorizon), "horizon", "how far ahead an ask provides for growth, such as 90d or 2027-03-01 (default 30d)")
	f.StringArrayVar(&in.leaveOut, "leave-out", nil, "a stretch `FROM..TO` that is not to set the ask, such as 2027-01-04T11:00..11:30; repeatable")
}

func (in *inputFlags) addColumn(text string) (map[string]string, error) {
	ours, theirs, ok := strings.Cut(text, "=")
	if !ok {
		return nil, errors.New("write it as OURS=THEIRS, such as input_tokens=ContextTokens")
	}
	columns := map[string]string{}
	maps.Copy(columns, in.read.Columns)
	columns[strings.ToLower(strings.TrimSpace(ours))] = theirs
	return columns, ingest.CheckColumns(columns)
}

// settings reads the config, once.
func (in *inputFlags) settings() (c *config, err error) {
	switch {
	case in.loaded != nil:
	case in.sample && in.config == "": // a ratelog.toml that happens to be here is about other data
		in.loaded = &config{}
	default:
		in.loaded, err = loadConfig(in.config)
	}
	return in.loaded, err
}

// options joins the flags and the config. Flags win.
func (in *inputFlags) options(env Env) (ingest.Options, analyze.Options, error) {
	read, opt := in.read, in.analysis
	c, err := in.settings()
	if err != nil {
		return read, opt, err
	}
	opt.Overrides = append(c.overrides(), opt.Overrides...)
	opt.Zone = cmp.Or(opt.Zone, c.Zone.v, time.UTC)
	ahead := cmp.Or(in.horizon, c.Ask.Horizon.v)
	opt.Target, opt.Horizon = cmp.Or(opt.Target, c.Ask.Target.v), ahead.span
	opt.HorizonDate, _ = parseTime(ahead.date, opt.Zone) // it is a date or empty
	if in.prices != "" {
		if opt.Prices, err = readPrices(in.prices); err != nil {
			return read, opt, err
		}
	}
	if opt.Headroom == nil && c.Ask.Headroom != nil {
		opt.Headroom = &c.Ask.Headroom.v
	}
	if opt.Growth == nil && c.Ask.Growth != nil {
		opt.Growth = &c.Ask.Growth.v
	}
	if err := in.period(&opt); err != nil {
		return read, opt, misuse(err)
	}

	read.Provider, read.Model, read.TimeUnit = cmp.Or(read.Provider, c.Provider), cmp.Or(read.Model, c.Model), cmp.Or(read.TimeUnit, c.TimeUnit.v)
	read.DateOrder = cmp.Or(read.DateOrder, c.DateOrder.v)
	read.Zone, read.Stdin, read.Getenv = opt.Zone, env.Stdin, env.Getenv
	read.Columns = map[string]string{}
	maps.Copy(read.Columns, c.Columns)
	maps.Copy(read.Columns, in.read.Columns)
	if err := ingest.CheckColumns(read.Columns); err != nil {
		return read, opt, misuse(fmt.Errorf("%s: %w", cmp.Or(in.config, defaultConfig), err))
	}
	if p := provider.Lookup(read.Provider); p.Name != provider.Generic && !p.HasRule() {
		fmt.Fprintf(env.Stderr, "ratelog: no rule is known for the provider %q, so the generic rule applies\n", read.Provider)
	}
	return read, opt, nil
}

func (in *inputFlags) period(opt *analyze.Options) (err error) {
	if in.since != "" {
		if opt.Since, err = parseTime(in.since, opt.Zone); err != nil {
			return fmt.Errorf("--since: %w", err)
		}
	}
	if in.until != "" {
		if opt.Until, err = parseTime(in.until, opt.Zone); err != nil {
			return fmt.Errorf("--until: %w", err)
		}
	}
	for _, text := range in.leaveOut {
		stretch, err := parseStretch(text, opt.Zone)
		if err != nil {
			return fmt.Errorf("--leave-out: %w", err)
		}
		opt.LeaveOut = append(opt.LeaveOut, stretch)
	}
	switch {
	case in.since != "" && opt.Last > 0:
		return errors.New("give either --since or --last, not both")
	case in.since != "" && in.until != "" && !opt.Since.Before(opt.Until):
		return errors.New("--since must be before --until, which is not included in the period")
	}
	return nil
}
