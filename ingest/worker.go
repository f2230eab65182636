package ingest

import (
	"cmp"
	"context"
	"errors"

	"github.com/klauspost/compress/zstd"

	"github.com/ratelog/ratelog/ingest/internal/dialect"
	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/scalar"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/ingest/internal/tree"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// A worker holds what one goroutine needs to decode. Each part is made on first use.
type worker struct {
	run *run
	ctx context.Context

	// The part at hand.
	in    *input
	line  int64
	place uint64
	count int64
	err   error

	buffer []byte
	// json is at the chunk, and inRow at a span inside one of its rows.
	json, inRow walk.Cursor
	sink        *flat.Sink
	decoder     *span.Decoder
	writer      *tree.Writer
	zstd        *zstd.Decoder
	frame       []byte
	table       spanTable
}

func (w *worker) serve(j *job) error {
	for w.in = j.input; w.ctx.Err() == nil; {
		work, err := w.take(j)
		if err == nil && work == nil {
			return nil
		}
		if err == nil {
			err = work()
		}
		if errors.Is(err, flat.ErrTotals) {
			j.mu.Lock()
			err = j.passOver(foreignError{err.Error()})
			j.mu.Unlock()
		}
		if err != nil {
			return j.fail(err)
		}
	}
	return context.Cause(w.ctx)
}

func (w *worker) take(j *job) (work func() error, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.foreign != nil {
		return nil, nil
	}
	if j.take == nil {
		err = w.open(j)
	}
	if err == nil && j.take != nil {
		work, err = j.take(w)
	}
	err = j.passOver(err)
	if work == nil {
		j.take = func(*worker) (func() error, error) { return nil, nil }
	}
	return work, err
}

// passOver returns an error, unless it only says that a file in a folder is no log.
func (in *input) passOver(err error) error {
	other, isForeign := errors.AsType[foreignError](err)
	if !isForeign || !in.inFolder {
		return err
	}
	in.foreign = other
	return nil
}

func (w *worker) skip(line int64, reason error)  { w.in.skip(line, reason) }
func (w *worker) spoil(line int64, reason error) { w.in.spoil(line, reason) }

// rows decodes a part of a call log.
func (w *worker) rows(part int, decode func(*flat.Sink) error) error {
	if w.in.layout.HasSpans() {
		return w.spans(part, func(*span.Decoder) error { return w.toSink(part, decode) })
	}
	return w.toSink(part, decode)
}

func (w *worker) spanInRow(line int64, text []byte) {
	w.line = line
	w.inRow.Reset(text)
	if w.decoder.JSON(&w.inRow) != nil {
		w.skip(line, walk.ErrInvalid)
	}
}

func (w *worker) toSink(part int, decode func(*flat.Sink) error) error {
	if w.sink == nil {
		w.sink = flat.NewSink(w.run.schema, w.run.table, w.run.defaults(), scalar.Clock{Zone: w.run.Zone, Unit: w.run.TimeUnit})
		w.sink.Skip, w.sink.Spoil, w.sink.Span = w.skip, w.spoil, w.spanInRow
	}
	w.sink.Begin(w.in.layout, w.in.order(part), cmp.Or(w.run.dateOrder, w.run.dateOrders[w.in.name]))
	err := decode(w.sink)
	if err == nil || errors.Is(err, flat.ErrTotals) {
		err = w.sink.Flush()
	}
	w.in.add(&w.sink.Tally, 0)
	return err
}

// spans decodes a part of a trace export. The function keeps w.line up to date.
func (w *worker) spans(part int, decode func(*span.Decoder) error) error {
	if w.decoder == nil {
		reader := dialect.NewReader()
		w.writer = w.run.spans.NewWriter()
		w.decoder = &span.Decoder{Keys: reader.Key, Deliver: func(s *span.Span) {
			node, err := reader.Read(s)
			if node == nil {
				w.err = err
				return
			}
			if err != nil {
				w.skip(w.line, err)
			} else if node.BadValue != nil {
				w.spoil(w.line, node.BadValue)
			}
			w.count++
			w.err = cmp.Or(w.err, w.writer.Add(s, node, w.place+uint64(w.count)))
		}}
	}
	w.place, w.count = w.in.order(part), 0
	err := decode(w.decoder)
	w.in.add(&flat.Tally{}, w.count)
	return cmp.Or(w.err, err)
}

func (w *worker) close() error {
	if w.writer == nil {
		return nil
	}
	return w.writer.Close()
}
