package analyze

import (
	"iter"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/analyze/internal/stats"
	"github.com/ratelog/ratelog/ingest"
	"github.com/ratelog/ratelog/instrument/quota"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/mockllm/meter"
	sim "github.com/ratelog/ratelog/internal/mockllm/world"
)

// launches are services that can be made at any multiple of their traffic.
var launches = map[string]func(*scene) func(factor float64) sim.Service{
	"single calls": func(s *scene) func(float64) sim.Service { return s.growable(sim.Item, 1, s.between(500, 1000)) },
	"chats":        func(s *scene) func(float64) sim.Service { return s.growable(sim.Chat, 1, s.between(130, 260)) },
	"agents":       func(s *scene) func(float64) sim.Service { return s.growable(sim.Agent, 1, s.between(45, 90)) },
	"a quiet week": func(s *scene) func(float64) sim.Service { return s.growable(sim.Chat, 7, s.between(12, 24)) },
	"workers": func(s *scene) func(float64) sim.Service {
		k, workers := s.vary(sim.Item), 8+2*s.random.IntN(8)
		return func(factor float64) sim.Service {
			n := int(factor * float64(workers))
			return sim.Service{Name: "launch", Tasks: k.Batch(s.random, 11*time.Hour, 60*n), Workers: n, Retries: sim.Forever}
		}
	},
	"bursts on the hour": func(s *scene) func(float64) sim.Service {
		k, size := s.vary(sim.Item), s.between(1500, 3000)
		return func(factor float64) sim.Service {
			rate := func(at time.Duration) float64 {
				return factor * size * (0.02 + float64(stats.OneIf(at%time.Hour < 3*time.Minute)))
			}
			return sim.Service{Name: "launch", Tasks: k.Arrivals(s.random, 0, sim.Day, rate), Retries: 2}
		}
	},
}

func (s *scene) growable(kind sim.Kind, days int, perHour float64) func(float64) sim.Service {
	k := s.vary(kind)
	return func(factor float64) sim.Service { return s.daily("launch", k, days, factor*perHour, sim.Flat) }
}

// chatsBeside returns chats on the same days as a service. perHour is shared between those days.
func (s *scene) chatsBeside(other sim.Service, perHour float64) sim.Service {
	days := int(other.Tasks[len(other.Tasks)-1].At/sim.Day) + 1
	return s.daily("chats", s.vary(sim.Chat), days, perHour/float64(days), sim.Flat)
}

func withinATenth(ratio float64) bool { return math.Abs(ratio-1) <= 0.1 }

// Two logs of the same traffic differ by chance, so the need is the median of several, and the figure is to be about as near it as another log is.
func TestScaledLogNeedsWhatSuchTrafficNeeds(t *testing.T) {
	t.Parallel()
	const logsOfEach, manyWorlds = 5, 20
	for name, launch := range launches {
		eachKind(t, []kindOfWorld{{name, byTheMinute, func(*scene) {}}}, func(t *testing.T, scenes iter.Seq2[int, *scene]) {
			var near, byChance tally
			for seed, s := range scenes {
				at, factor := launch(s), []float64{3, 2, 1.5, 5}[seed%4]
				today := at(1)
				others := s.chatsBeside(today, 40)
				s.serve(0.7, 1.3, others, today)
				opt := s.options()
				opt.Scenario.Scales = []findings.Scale{{Service: "launch", Factor: factor}}
				foretold := float64(s.report(t, s.read(t, s.Run().Attempts), opt).Budgets[budgetOf(s.budget)].Sizing.AtTarget)
				var needs []float64
				for range logsOfEach + 1 {
					needs = append(needs, float64((&sim.World{Vendor: s.Vendor, Services: []sim.Service{others, at(factor)}}).Need(s.budget)))
				}
				another, need := needs[0], stats.Median(needs[1:])
				near.add(withinATenth(foretold/need), foretold/need)
				byChance.add(withinATenth(another/need), another/need)
			}
			t.Logf("another log of that traffic: %s", &byChance)
			t.Logf("scaled, within a tenth: %s", &near)
			between(t, "the worst figures over their needs", slices.Min(near.figures), 0.6, 1.5)
			between(t, "the worst figures over their needs", slices.Max(near.figures), 0.6, 1.5)
			if near.of >= manyWorlds {
				between(t, "the median figure over its need", stats.Median(near.figures), 0.9, 1.1)
				between(t, "worlds within a tenth, against another log's", float64(near.held)/float64(byChance.held), 0.6, 2)
			}
		})
	}
}

func TestMovedServiceNeedsWhatItWouldWhereItLands(t *testing.T) {
	t.Parallel()
	hosts := []strain{{sim.Anthropic, meter.ITPM}, {sim.Bedrock, meter.TPM}, {sim.Anthropic, meter.OTPM}, {sim.Azure, meter.TPM}, {sim.Anthropic, meter.RPM}}
	for name, launch := range launches {
		eachKind(t, []kindOfWorld{{name, hosts, func(*scene) {}}}, func(t *testing.T, scenes iter.Seq2[int, *scene]) {
			var near tally
			for _, host := range scenes {
				moved := launch(host)(1)
				own := host.chatsBeside(moved, 150)
				host.serve(0.7, 1.3, own)
				from := &scene{strain: strain{sim.OpenAI, meter.TPM}, random: host.random, Vendor: sim.OpenAI}
				from.serve(0.6, 1.2, moved, from.chatsBeside(moved, 100))
				opt := Options{Overrides: []quota.Override{from.override(), host.override()}}
				opt.Scenario.Moves = []findings.Move{{Service: "launch", To: findings.Name(host.Vendor.Provider + "/" + host.Vendor.Model)}}
				log, err := ingest.Read(t.Context(), []string{from.write(t, from.Run().Attempts), host.write(t, host.Run().Attempts)}, ingest.Options{})
				must(t, err)
				r, err := Run(t.Context(), log, opt)
				must(t, err)
				must(t, log.Close())
				p := &r.Pools[slices.IndexFunc(r.Pools, func(p findings.Pool) bool { return p.Provider == host.Vendor.Provider })]
				need := (&sim.World{Vendor: host.Vendor, Services: []sim.Service{own, moved}}).Need(host.budget)
				ratio := float64(p.Budgets[budgetOf(host.budget)].Sizing.AtTarget) / float64(need)
				near.add(withinATenth(ratio), ratio)
			}
			near.require(t, "moved, within a tenth", 0.75)
		})
	}
}

func (s *scene) override() quota.Override {
	return quota.Override{Match: record.Source{Provider: s.Vendor.Provider}, Limits: s.options().Limits}
}
