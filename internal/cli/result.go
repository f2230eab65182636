package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/ratelog/ratelog/analyze"
	"github.com/ratelog/ratelog/analyze/findings"
)

const resultInputHelp = "INPUT is a trace export or call log, a folder or archive of them, - for standard\n" +
	"input, s3://BUCKET/PREFIX, a ClickHouse URL, or a result saved with -o FILE.json."

// sampleNote stays with the sample's calls when they are converted or saved.
const sampleNote = "This is the built-in sample. Its traffic is simulated."

// resultFlags are those of a command that starts from a Result.
type resultFlags struct {
	inputFlags
	// onLogs are the names of the flags that a saved result cannot obey.
	onLogs   []string
	baseline string
}

func (in *resultFlags) register(cmd *cobra.Command) {
	in.registerPools(cmd)
	own := &cobra.Command{}
	in.registerLimits(own)
	in.inputFlags.register(own)
	in.registerAsk(own)
	in.registerScenario(own, false)
	own.Flags().VisitAll(func(f *pflag.Flag) { in.onLogs = append(in.onLogs, f.Name) })
	in.onLogs = slices.DeleteFunc(in.onLogs, func(name string) bool { return name == "config" }) // it has thresholds and fonts too
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(own.Flags())
}

// result analyses the inputs, or opens the saved result that is the only one.
func (in *resultFlags) result(cmd *cobra.Command, env Env, args []string) (*findings.Result, error) {
	if in.baseline != "" {
		earlier, err := readBaseline(in.baseline)
		if err != nil {
			return nil, err
		}
		in.analysis.Baseline = earlier
	}
	if len(args) == 1 {
		saved, err := openSaved(&env, args[0])
		if err != nil {
			return nil, err
		}
		if saved != nil {
			saved.Simulated = saved.Simulated || slices.Contains(saved.Coverage.Notes, sampleNote)
			return saved, in.narrow(cmd, saved)
		}
	}
	log, opt, err := in.load(cmd.Context(), env, args)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if in.sample {
		log.Origin.Notes = append(log.Origin.Notes, sampleNote)
	}
	r, err := analyze.Run(cmd.Context(), log, opt)
	if err != nil {
		return nil, err
	}
	r.Simulated = slices.Contains(r.Coverage.Notes, sampleNote)
	return r, nil
}

func (in *resultFlags) narrow(cmd *cobra.Command, saved *findings.Result) error {
	for _, name := range in.onLogs {
		if cmd.Flags().Changed(name) {
			return misuse(fmt.Errorf("--%s needs the logs, and this input is a saved result", name))
		}
	}
	return saved.Keep(in.analysis.Pools)
}
