package table

import (
	"cmp"
	"math"
	"slices"
	"sync"

	"github.com/ratelog/ratelog/internal/agenda"
)

const (
	// scanRows is about how many rows Scan delivers at a time.
	scanRows = 512
	// readBytes is about how much of a run is read from disk at a time.
	readBytes = 64 << 10
	// mergeBytes is about how much all open runs hold together, in a log that is not in order.
	mergeBytes = 32 << 20
)

// rowBuffers spares the collector when thousands of small pools are each scanned several times.
var rowBuffers = sync.Pool{New: func() any { return new([2 * scanRows]Row) }}

// A Selection names some of a table's rows.
type Selection struct {
	Sources []SourceID
	// Since and Until bound the rows' times, in Unix nanoseconds: Since is
	// included and Until is not. Zero means no bound.
	Since, Until int64
}

// Scan delivers the selected rows in order of time, a slice at a time. Rows of
// one instant come in the order of the input. A repeated record is delivered
// once, and Scan returns how many were dropped.
func (t *Table) Scan(sel Selection, deliver func([]Row) error) (duplicates int64, err error) {
	m := merger{table: t, until: cmp.Or(sel.Until, math.MaxInt64)}
	for _, id := range sel.Sources {
		m.waiting = append(m.waiting, t.runs[id]...)
	}
	slices.SortFunc(m.waiting, func(a, b run) int { return cmp.Compare(a.first, b.first) })
	var d deduplicator
	buffer := rowBuffers.Get().(*[2 * scanRows]Row)
	defer rowBuffers.Put(buffer)
	rows := buffer[:0]
	for {
		if rows, err = m.next(rows[:0]); err != nil || len(rows) == 0 {
			return d.dropped, err
		}
		wanted := rows
		for sel.Since != 0 && len(wanted) > 0 && wanted[0].Time < sel.Since {
			wanted = wanted[1:]
		}
		if wanted = d.settle(wanted); len(wanted) > 0 {
			if err := deliver(wanted); err != nil {
				return d.dropped, err
			}
		}
	}
}

// A merger interleaves runs. It opens a run only when its first row is due, so a
// log that is nearly in order has few open at once.
type merger struct {
	table   *Table
	until   int64
	waiting []run
	open    agenda.Agenda[*cursor]
	idle    []*cursor
	// Rows already handed out may point into retired buffers; free ones are unused.
	retired, free [][]byte
}

type cursor struct {
	run            // the rows not yet loaded
	loaded  []byte // the rows loaded and not yet delivered, and padding
	left    int
	scratch []byte
}

// next appends the next rows. It never stops inside a millisecond, so that
// copies of a record arrive together.
func (m *merger) next(rows []Row) ([]Row, error) {
	m.free, m.retired = append(m.free, m.retired...), m.retired[:0]
	stop := m.until
	for {
		if len(m.waiting) > 0 && (m.open.Len() == 0 || m.waiting[0].first <= m.open.Next()) {
			if len(m.idle) == 0 {
				m.idle = append(m.idle, new(cursor))
			}
			c := m.idle[len(m.idle)-1]
			*c, m.idle = cursor{run: m.waiting[0]}, m.idle[:len(m.idle)-1]
			m.open.Push(c.first, c)
			m.waiting = m.waiting[1:]
			continue
		}
		if !m.open.Due(stop - 1) {
			return rows, nil
		}
		_, c := m.open.Pop()
		rival := int64(math.MaxInt64)
		if m.open.Len() > 0 {
			rival = m.open.Next()
		}
		if len(m.waiting) > 0 {
			rival = min(rival, m.waiting[0].first)
		}
		for c.left > 0 || c.rows > 0 {
			if c.left == 0 {
				if err := m.load(c); err != nil {
					return nil, err
				}
			}
			row := Row{layout: c.layout, bytes: c.loaded}
			if row.Time = row.Cell(Time); row.Time > rival || row.Time >= stop {
				m.open.Push(row.Time, c)
				break
			}
			c.loaded, c.left = c.loaded[c.layout.stride:], c.left-1
			if rows = append(rows, row); len(rows) == scanRows {
				stop = min(stop, (millisecond(row.Time)+1)*1e6)
			}
		}
		if c.left == 0 {
			m.retire(c)
			m.idle = append(m.idle, c)
		}
	}
}

func (m *merger) retire(c *cursor) {
	if c.scratch != nil {
		m.retired, c.scratch = append(m.retired, c.scratch), nil
	}
}

func (m *merger) load(c *cursor) (err error) {
	m.retire(c)
	if n := len(m.free); n > 0 {
		c.scratch, m.free = m.free[n-1], m.free[:n-1]
	}
	stride := c.layout.stride
	c.left = min(int(c.rows), min(readBytes, mergeBytes/(m.open.Len()+1))/stride+1)
	from := int(c.start) * stride
	c.start, c.rows = c.start+int32(c.left), c.rows-int32(c.left)
	c.loaded, err = m.table.spool.Get(c.layout.block.Slice(from, from+c.left*stride+padding), &c.scratch)
	return err
}

// millisecond rounds down, also before 1970.
func millisecond(ns int64) int64 {
	if ns < 0 {
		ns -= 1e6 - 1
	}
	return ns / 1e6
}
