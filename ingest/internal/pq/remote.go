package pq

import "io"

// A Remote is data that is slow to reach, and so is fetched in sections ahead of its reading.
type Remote interface {
	// Section starts to fetch the data from one offset up to another. Beyond Window bytes, it must be read from front to back.
	Section(from, to int64) io.ReaderAt
	Window() int64
}

type section struct {
	from, to int64
	data     io.ReaderAt
}

// extent returns where a column's pages are in a row group.
func (f *File) extent(group int, c *Column) (from, to int64) {
	m := &f.meta.RowGroups[group].Columns[c.index].MetaData
	from = m.DataPageOffset
	if m.DictionaryPageOffset > 0 && (m.DictionaryPageOffset < from || from == 0) {
		from = m.DictionaryPageOffset
	}
	return from, from + m.TotalCompressedSize
}

func (f *File) holds(from, to int64) bool { return from >= 0 && from <= to && to <= f.size }

// Fetch returns the file for one goroutine to read a row group of. If the data is remote, it starts to
// fetch the wanted columns, with one request for those that are small and near each other.
func (f *File) Fetch(group int, wanted func(column int) bool) *File {
	// Bytes between two columns cost less than another request, up to nearBytes. At most mostWindows are fetched ahead.
	const nearBytes, mostWindows = 128 << 10, 4
	remote, isRemote := f.data.(Remote)
	if !isRemote {
		return f
	}
	var sections []section
	total := int64(0)
	for i := range f.Columns {
		from, to := f.extent(group, &f.Columns[i])
		if !wanted(i) || !f.holds(from, to) || to-from > remote.Window() || total > mostWindows*remote.Window() {
			continue
		}
		total += to - from
		n := len(sections) - 1
		isNear := n >= 0 && from >= sections[n].to && from-sections[n].to <= nearBytes
		if isNear && to-sections[n].from <= remote.Window() {
			sections[n].to = to
		} else {
			sections = append(sections, section{from: from, to: to})
		}
	}
	for i, s := range sections {
		sections[i].data = remote.Section(s.from, s.to)
	}
	view := *f
	view.fetched = sections
	return &view
}

// reader returns what some pages are to be read from.
func (f *File) reader(from, to int64) io.ReaderAt {
	for _, s := range f.fetched {
		if s.from <= from && to <= s.to {
			return s.data
		}
	}
	if remote, isRemote := f.data.(Remote); isRemote {
		return remote.Section(from, to)
	}
	return f.data
}
