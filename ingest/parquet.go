package ingest

import (
	"io"
	"slices"

	"github.com/ratelog/ratelog/ingest/internal/flat"
	"github.com/ratelog/ratelog/ingest/internal/pq"
	"github.com/ratelog/ratelog/ingest/internal/span"
	"github.com/ratelog/ratelog/ingest/internal/walk"
)

// openParquet makes each row group a part. Unread is the progress still to be reported.
func (w *worker) openParquet(j *job, data io.ReaderAt, size, unread int64) error {
	f, err := pq.Open(data, size)
	if err != nil {
		return err
	}
	var names []string
	for _, c := range f.Columns {
		names = append(names, c.Path[0])
	}
	names = slices.Compact(names)
	layout, err := w.run.schema.ParquetLayout(f)
	switch format := span.FormatOf(names); {
	case err != nil:
		return err
	case format == "Langfuse" || format != "" && !layout.HasTokens:
		j.format = format + " in Parquet"
	case !layout.HasCalls:
		return notCallLog("a Parquet table with the columns", names, layout)
	default:
		if j.format, j.layout = "Parquet call log", layout; j.readBefore() {
			return nil
		}
	}
	next, nextRow := 0, int64(1)
	j.take = func(w *worker) (func() error, error) {
		if next == f.Groups() {
			return nil, nil
		}
		group, row, share := next, nextRow, unread/int64(f.Groups()-next)
		next, nextRow, unread = next+1, row+int64(f.Rows(group)), unread-share
		outside := j.layout != nil && j.layout.Outside(f, group, w.run.Since, w.run.Until)
		j.passedOver = j.passedOver || outside
		return func() error {
			defer w.run.advance(share)
			if j.layout == nil {
				return w.spans(group, func(d *span.Decoder) error { return w.table.read(w, d, f, group, row) })
			}
			return w.rows(group, func(sink *flat.Sink) error {
				if group == 0 {
					sink.CarryOrigin(f)
				}
				if outside {
					return nil
				}
				return sink.Parquet(f, group, row)
			})
		}, nil
	}
	return nil
}

// A spanTable reads Parquet rows as spans.
type spanTable struct {
	columns []*spanColumn
	spare   []*spanColumn
	text    []byte

	row span.Row
	at  *spanColumn
	// inMap is set if the column at hand holds the values of a map.
	inMap bool
	// The keys of the map at hand, by entry.
	keys    []byte
	extents [][2]int
}

type spanColumn struct {
	pq.Cursor
	field  span.Field
	column *pq.Column
	// keys is set on a map's keys. Its values are the next column.
	keys bool
}

// maxEntries is the most entries of one map that are looked at.
const maxEntries = 1 << 16

func (t *spanTable) seek(f *pq.File, group int) error {
	t.spare, t.columns = append(t.spare, t.columns...), t.columns[:0]
	slices.Reverse(t.spare)
	for i := range f.Columns {
		c := &f.Columns[i]
		field, leaf := span.FieldOf([]byte(c.Path[0])), c.Path[len(c.Path)-1]
		keys := c.Repeats > 0 && leaf == "key" && i+1 < len(f.Columns) && f.Columns[i+1].Path[len(f.Columns[i+1].Path)-1] == "value"
		values := len(t.columns) > 0 && t.columns[len(t.columns)-1].keys
		if field == span.Ignored || !keys && !values && len(c.Path) > 1 && field != span.EventAttributes {
			continue
		}
		if len(t.spare) == 0 {
			t.spare = append(t.spare, new(spanColumn))
		}
		next := t.spare[len(t.spare)-1]
		next.field, next.column, next.keys = field, c, keys
		t.spare, t.columns = t.spare[:len(t.spare)-1], append(t.columns, next)
		if err := next.Seek(f, group, c); err != nil {
			return err
		}
	}
	return nil
}

func (t *spanTable) read(w *worker, d *span.Decoder, f *pq.File, group int, firstRow int64) error {
	if err := t.seek(f, group); err != nil {
		return err
	}
	take := t.take
	for i := range f.Rows(group) {
		t.row, t.inMap = d.Row(), false
		for _, t.at = range t.columns {
			if t.at.keys {
				t.keys, t.extents = t.keys[:0], t.extents[:0]
			}
			if err := t.at.EachOfRow(take); err != nil {
				return err
			}
			t.inMap = t.at.keys
		}
		if w.line = firstRow + int64(i); t.row.End() != nil {
			w.skip(w.line, walk.ErrInvalid)
		}
	}
	return nil
}

// take gives the row one value of the column at hand.
func (t *spanTable) take(entry int, values *pq.Values, i int) {
	var text []byte
	switch {
	case t.at.field.IsID() && !t.at.column.IsText():
		t.text = t.at.column.AppendText(t.text[:0], values, i)
		text = t.text
	case values.IsBytes():
		text = values.Bytes(i)
	default:
		t.text = values.AppendText(t.text[:0], i)
		text = t.text
	}
	switch {
	case t.at.keys && entry < maxEntries:
		for len(t.extents) < entry {
			t.extents = append(t.extents, [2]int{})
		}
		t.extents, t.keys = append(t.extents, [2]int{len(t.keys), len(t.keys) + len(text)}), append(t.keys, text...)
	case t.inMap && entry < len(t.extents):
		t.row.Entry(t.at.field, t.keys[t.extents[entry][0]:t.extents[entry][1]], text)
	case !t.at.keys && !t.inMap:
		t.row.Set(t.at.field, text)
	}
}
