package flat

import (
	"cmp"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/instrument/record"
	"github.com/ratelog/ratelog/internal/provider"
	"github.com/ratelog/ratelog/internal/table"
)

// This file settles where each attempt went, and whose it was.

func (s *Sink) settleResponseModels() {
	for row, id := range s.filled(responseModelName) {
		s.text = append(s.text[:0], provider.PublicModel(s.names.texts[id])...)
		s.batch.SetID(table.ResponseModel, row, s.text)
	}
}

func (s *Sink) settleSources() error {
	for row, isFast := range s.filled(fastMode) {
		if isFast != 0 {
			s.cells(tierName)[row] = s.names.id([]byte("fast"))
		}
	}
	return s.combine(&s.names.sources, table.Source, providerName, responseModelName, func(n [mostCombined]string) (int64, error) {
		address, answered := n[hostName-providerName], provider.PublicModel(n[responseModelName-providerName])
		source := record.Source{Provider: n[0], Model: cmp.Or(n[1], answered), Account: n[2], Region: n[3], Deployment: n[4], Tier: n[5]}
		if s.product.source != nil {
			source = s.product.source(source)
		}
		id, err := s.intern(dialect.Source(source, address, s.defaults))
		s.table.NoteAnswer(id, answered)
		return int64(id), err
	})
}

func (s *Sink) settleLabels() error {
	return s.combine(&s.names.labels, table.Labels, serviceName, tenantName, func(n [mostCombined]string) (int64, error) {
		id, err := s.table.InternLabels(dialect.Labels(record.Labels{Service: n[0], Route: n[1], Tenant: n[2]}))
		return int64(id), err
	})
}

// combine fills a field with the id of each row's names in the roles first to last.
func (s *Sink) combine(cache *combinations, f table.Field, first, last role, intern func([mostCombined]string) (int64, error)) error {
	var columns [len(combination{})][]int64
	out, times := s.cells(f), s.cells(table.Time)
	// While names are few, a row's ids fit in one word, which is quick to look up.
	packs := len(s.names.texts) <= 1<<packedBits
	for r := first; r <= last; r++ {
		columns[r-first] = s.filled(r)
		for row, id := range columns[r-first] {
			out[row] |= id << (packedBits * int(r-first) % 64)
		}
	}
	for row, packed := range out {
		recent := &cache.recent[uint64(packed)*0x9e3779b97f4a7c15>>54]
		if packs && recent.key == ^packed {
			out[row] = recent.id
			continue
		} else if times[row] == 0 {
			out[row] = 0
			continue
		}
		var key combination
		var texts [len(key)]string
		for i, cells := range columns {
			if cells != nil {
				key[i], texts[i] = uint32(cells[row]), s.names.texts[cells[row]]
			}
		}
		id, ok := cache.all[key]
		if !ok {
			var err error
			if id, err = intern(texts); err != nil {
				return err
			}
			cache.all[key] = id
		}
		out[row], recent.key, recent.id = id, ^packed, id
	}
	return nil
}

// A knownSource is one that the sink has given to a row.
type knownSource struct {
	record.Source
	reservesWhenUnset bool
}

// intern returns a source's id, and remembers the source: the table's own list cannot be read while others add to it.
func (s *Sink) intern(source record.Source) (table.SourceID, error) {
	id, err := s.table.InternSource(source)
	s.sources = append(s.sources, make([]knownSource, max(int(id)+1-len(s.sources), 0))...)
	s.sources[id] = knownSource{source, provider.ReservesWhenUnset(source.Provider)}
	return id, err
}

func (s *Sink) source(row int) record.Source { return s.sources[s.cells(table.Source)[row]].Source }

// settleLongContext moves the largest calls to the limits that some models have for them.
func (s *Sink) settleLongContext() {
	for _, r := range [...]role{table.Input, promptTokens, table.Requested} {
		for row, cell := range s.filled(r) {
			if tokens := cell - 1; tokens > provider.LongInput && s.cell(table.Time, row) != 0 {
				s.relocate(row, provider.WithInput(s.source(row), tokens))
			}
		}
	}
}

// relocate gives a row another source.
func (s *Sink) relocate(row int, to record.Source) {
	if to != s.source(row) {
		id, err := s.intern(to)
		s.cells(table.Source)[row], s.fatal = int64(id), cmp.Or(s.fatal, err)
	}
}

// settleUnsetCaps tells a max_tokens that was not set from one that was not logged, where the provider charges for that.
// A log may have it only for the calls that were served.
func (s *Sink) settleUnsetCaps() {
	inEveryRow := s.layout.hasCaps && !s.layout.ours && !s.product.capsInBodies
	if !inEveryRow && s.filled(capShown) == nil && !s.product.ofSpans {
		return
	}
	for row, source := range s.cells(table.Source) {
		if !s.sources[source].reservesWhenUnset {
			continue
		}
		shown := (inEveryRow || s.cell(capShown, row) != 0) && s.outcome(row) == record.OK
		// ratelog's transport counts the messages of each request that it can read, and would have seen a cap.
		wasSeen := s.product.ofSpans && s.cell(table.Messages, row) != 0
		if (shown || wasSeen) && s.cell(table.MaxTokens, row) == 0 {
			s.cells(table.MaxTokens)[row] = table.Cell(record.CountOf(0))
		}
	}
}
