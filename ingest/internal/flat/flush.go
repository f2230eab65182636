package flat

import (
	"cmp"
	"errors"

	"github.com/ratelog/ratelog/internal/table"
)

// Flush completes the rows gathered so far and moves them into the table.
func (s *Sink) Flush() error {
	if s.fatal == nil {
		s.fatal = s.settle()
	}
	err := s.fatal
	if err != nil {
		clear(s.cells(table.Time))
	}
	err = cmp.Or(err, s.batch.Flush())
	s.batch.Order++
	s.lines, s.ignored, s.doubtful, s.damaged = s.lines[:0], s.ignored[:0], s.doubtful[:0], s.damaged[:0]
	s.bad, s.newer = s.bad[:0], s.newer[:0]
	for i := range s.extra {
		s.extra[i] = s.extra[i][:0]
	}
	clear(s.halves)
	clear(s.headers)
	if len(s.names.texts) > maxNames {
		s.names.reset()
	}
	return err
}

// settle leaves Time at 0 in just the rows that are left out, and completes the others.
func (s *Sink) settle() error {
	s.addPartitions()
	s.settleTimes()
	s.settleResponseModels()
	if err := errors.Join(s.refuseNewer(), s.settleSources(), s.settleLabels()); err != nil {
		return err
	}
	s.settleLongContext()
	s.settleUpstream()
	s.countUnstated()
	s.settleOutcomes()
	s.settleUsage()
	s.settleUnsetCaps()
	isCall, err := s.findCalls()
	if err == nil {
		err = s.count(isCall)
	}
	if err = cmp.Or(err, s.fatal); err != nil {
		return err
	}
	s.settleResponses()
	return s.addResends()
}

// addPartitions gives the rows what their folders say and they do not.
func (s *Sink) addPartitions() {
	for _, p := range s.layout.partitions {
		clear(s.ranks[:])
		// Most values need reading only once.
		known := int64(0)
		for row, cell := range s.cells(p.role) {
			switch {
			case cell != 0:
			case known != 0 && p.kind != identifier && p.kind != instant:
				s.cells(p.role)[row] = known
			case p.kind != instant || s.halves[row] != nil:
				s.set(p.binding, row, p.value)
				known = s.cell(p.role, row)
			}
		}
	}
}
