package report

import (
	"slices"

	"github.com/ratelog/ratelog/analyze/findings"
	"github.com/ratelog/ratelog/report/internal/doc"
)

func (p pool) incidents() []doc.Block {
	shown := first(p.Incidents, 5)
	t := columns("When", "Kind", "#Calls", "#Refused", "#Failed", "#Peak use")
	for _, i := range shown {
		kind := map[string]text{"sustained": "sustained load", "burst": "burst", "oversize": "oversize request"}[i.Kind]
		t.Row(p.clock.between(i.Start, i.End), either(kind == "", "unexplained", kind),
			count(i.Calls), count(i.RefusedCalls), count(i.FailedCalls), or(i.PeakUse, percent, ""))
	}
	return []doc.Block{t.Trimmed(), doc.Note(when(len(shown) > 0, sentences(
		when(p.IncidentCount > len(shown), "The worst "+count(len(shown))+" of "+count(p.IncidentCount)+"."),
		when(len(shown) > 0 && shown[0].PeakUse != nil, "Peak use is the busiest calendar minute over the limit."),
		"`ratelog explain` accounts for any one refusal.")))}
}

// worthNaming is the share that some name must have for its kind of label to get a row.
const worthNaming = 0.05

func (p pool) who() []doc.Block {
	w := p.Who
	if w == nil {
		return nil
	}
	t := columns("By", "Used the "+counted(w.Budget), "Was refused")
	for i, s := range []*findings.Shares{w.Services, w.Routes, w.Tenants, w.Conversations} {
		if s != nil && slices.ContainsFunc(slices.Concat(s.Used, s.Refused), func(s findings.Share) bool { return s.Name != "" && s.Share >= worthNaming }) {
			t.Row([]text{"service", "route", "tenant", "conversation"}[i], shares(first(s.Used, 3)), shares(first(s.Refused, 3)))
		}
	}
	if w.OutsideShare != nil && *w.OutsideShare > 0 {
		t.Row("outside", "traffic outside these logs, about "+percent(*w.OutsideShare), "not visible")
	}
	return []doc.Block{t.Trimmed(), doc.Note(when(len(t.Rows) > 0, "The largest shares of "+unit(w.Budget)+" and of refused calls in the "+some(w.Minutes, "throttled minute")+"."))}
}

func shares(list []findings.Share) text {
	return doc.Join(", ", each(list, func(s findings.Share) text { return clipped(s.Name, 36) + "~" + percent(s.Share) })...)
}

func (p pool) retries() doc.List {
	r := p.Retries
	if !r.Visible {
		return bullets("This instrumentation hides retries, so their number and the waiting are unknown.", p.reserved())
	}
	return bullets(
		when(r.Retries > 0, some(r.Retries, "retry")+or(r.Amplification, func(a float64) text { return when(decimal(a, 2) != "1", ": "+decimal(a, 2)+" attempts per call") }, "")+
			", and at most "+count(r.MostAttempts)+" for one call."+when(p.Impact.Waits.Calls > 0, " Refused calls waited "+duration(p.Impact.Waits.TotalMS)+" in all.")),
		when(p.Demand.MayIncludeRetries, "Some retries cannot be told from new calls, so demand may~include~retries."),
		when(r.Waves > 0, "Retries came back in step in "+some(r.Waves, "wave")+", the largest of "+count(r.LargestWave)+" in a second. Add full jitter."),
		when(r.Early > 0, count(r.Early)+" of "+some(r.Hinted, "retry")+" came before Retry-After had passed. Honour it."),
		when(r.Hopeless > 0, some(r.Hopeless, "retry")+" could never succeed (too large, billing or context length). Do not retry those."),
		when(r.Layered > 0, some(r.Layered, "call")+" "+was(r.Layered)+" retried by an outer loop after the inner one gave up. Keep one layer."),
		p.reserved())
}

func (p pool) reserved() text {
	return or(p.Retries.Reserved, func(r findings.Reserved) text {
		return when(r.MeanCap > r.OutputP99, doc.Textf("`max_tokens` averages %s, and %s of it goes unused; 99%% of answers fit in %s tokens.", count(r.MeanCap), percent(r.UnusedShare), count(r.OutputP99)))
	}, "")
}
