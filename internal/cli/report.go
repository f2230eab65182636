package cli

import (
	"github.com/spf13/cobra"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/report"
)

func reportCommand(env Env) *cobra.Command {
	var (
		in         resultFlags
		out        = outputFlags{weekly: true}
		thresholds []findings.Threshold
	)
	cmd := &cobra.Command{
		Use:   "report INPUT...",
		Short: "Say which budget binds, who fills it, how it grows and what to ask for",
		Long: "Report says, for each pool of traffic, which rate limit ran out, what that cost,\n" +
			"what would fix it and how much to ask for.\n\n" + resultInputHelp,
		Example: "  ratelog report --sample\n" +
			"  ratelog report calls.parquet --limit tpm=450k,rpm=500\n" +
			"  ratelog report traces/ --scale search=3x --horizon 2027-03-01 --prices prices.json\n" +
			"  ratelog report traces/ --last 7d --baseline last.json -o this.json -o report.html --fail-on throttled=1%",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := out.check(env, &in.inputFlags, args); err != nil {
				return err
			}
			r, err := in.result(cmd, env, args)
			if err != nil {
				return err
			}
			if earlier := in.analysis.Baseline; earlier != nil {
				// A baseline that has none of the chosen pools makes them all new.
				earlier.Pools, _ = findings.Select(earlier.Pools, in.analysis.Pools)
				r.Compare(earlier)
			}
			earlier := r.Thresholds // a saved result's own is shown again, and fails no job
			r.Check(in.loaded.thresholds(thresholds))
			if err := out.write(env, r, func() *report.Document { return report.New(r) }); err != nil || r.Thresholds == earlier {
				return err
			}
			return tellThresholds(env, r)
		},
	}
	out.register(cmd)
	f := cmd.Flags()
	f.StringVar(&in.baseline, "baseline", "", "an earlier JSON result `FILE`, to say what changed since and to carry its weeks into the trend")
	f.Var(thresholdsFlag(&thresholds), "fail-on", "exit 3 past a threshold: throttled=1%, failed=0, utilisation=80%, runway=14d or wait=30s; repeatable")
	f.BoolVar(&out.full, "full", false, "give all the evidence in the terminal and in a PDF too")
	in.register(cmd)
	return cmd
}
