package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/ratelog/ratelog/analyze"
	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/report"
)

func explainCommand(env Env) *cobra.Command {
	var (
		in      inputFlags
		out     outputFlags
		subject analyze.Subject
		at      string
	)
	cmd := &cobra.Command{
		Use:   "explain INPUT...",
		Short: "Show why one attempt was refused",
		Long: "Explain gives the ledger of one attempt: what each budget held, what the attempt needed, who had\n" +
			"drained it, and when it would have fitted. By default it takes the start of the worst incident.",
		Example: "  ratelog explain --sample\n  ratelog explain traces/ --id 4bf92f3577b34da6a3ce929d0e0e4736\n  ratelog explain traces/ --at 2027-01-04T09:30",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := out.check(env, &in, args); err != nil {
				return err
			}
			if i := slices.IndexFunc(args, looksLikeID); i >= 0 {
				return misuse(fmt.Errorf("there is no file %q; to pick an attempt, write --id %[1]s", args[i]))
			}
			if at != "" && subject.ID != "" {
				return misuse(errors.New("give either --id or --at, not both"))
			}
			// The zone is known only once the config is read, but a mistake should not wait for the input.
			if _, err := parseTime(at, time.UTC); at != "" && err != nil {
				return misuse(fmt.Errorf("--at: %w", err))
			}
			// A database sends the request id of a served attempt only on demand.
			in.read.KeepIDs = subject.ID != "" && slices.ContainsFunc(args, ingest.IsDatabase)
			log, opt, err := in.load(cmd.Context(), env, args)
			if err != nil {
				return err
			}
			defer log.Close()
			subject.At, _ = parseTime(at, opt.Zone) // zero without --at
			e, err := analyze.Explain(cmd.Context(), log, opt, subject)
			if err != nil {
				return err
			}
			return out.write(env, e, func() *report.Document { return report.Explain(e) })
		},
	}
	cmd.Flags().StringVar(&subject.ID, "id", "", "a trace, span, call or request `ID`")
	cmd.Flags().StringVar(&at, "at", "", "the refusal nearest to this `TIME`")
	in.registerLimits(cmd)
	in.registerPools(cmd)
	out.register(cmd)
	in.register(cmd)
	return cmd
}

func looksLikeID(arg string) bool {
	_, err := os.Stat(arg)
	return err != nil && regexp.MustCompile(`^([0-9a-fA-F-]{16,}|req_\w+)$`).MatchString(arg)
}
