package analyze

import (
	"slices"

	"github.com/ratelog/ratelog/internal/table"
)

// An idMap maps nonzero ids to numbers. It is looked up once or twice for each
// attempt, and takes a quarter of the built-in map's time. The zero value is empty.
type idMap struct {
	slots []idSlot
	len   int
	// warmed keeps warm's reads from being optimised away.
	warmed table.ID
}

type idSlot struct {
	id    table.ID
	value int64
}

func (m *idMap) home(id table.ID) int {
	return int(uint64(id)*0x9e3779b97f4a7c15>>32) & (len(m.slots) - 1)
}

// find returns the slot that holds id, or the empty one where it would go.
func (m *idMap) find(id table.ID) int {
	i := m.home(id)
	for m.slots[i].id != id && m.slots[i].id != 0 {
		i = (i + 1) & (len(m.slots) - 1)
	}
	return i
}

// warm reads the slots of some rows' ids in one burst, so that the cache misses
// overlap and the look-ups to come have none.
func (m *idMap) warm(rows []table.Row, f table.Field) {
	if len(m.slots) <= 1<<13 {
		return
	}
	var sum table.ID
	for i := range rows {
		sum += m.slots[m.home(rows[i].ID(f))].id
	}
	m.warmed = sum
}

func (m *idMap) get(id table.ID) (int64, bool) {
	if m.len == 0 {
		return 0, false
	}
	s := m.slots[m.find(id)]
	return s.value, s.id != 0
}

func (m *idMap) put(id table.ID, value int64) {
	// While it fits a cache, a sparse table's shorter probes are worth its size.
	if 2*m.len >= len(m.slots) || 8*m.len >= len(m.slots) && len(m.slots) < 1<<12 {
		old := m.slots
		m.slots = make([]idSlot, max(2*len(old), 64))
		for _, s := range old {
			if s.id != 0 {
				m.slots[m.find(s.id)] = s
			}
		}
	}
	s := &m.slots[m.find(id)]
	if s.id == 0 {
		m.len++
	}
	*s = idSlot{id, value}
}

func (m *idMap) delete(id table.ID) {
	if m.len == 0 {
		return
	}
	hole, mask := m.find(id), len(m.slots)-1
	if m.slots[hole].id == 0 {
		return
	}
	// Pull back each later entry that the hole would cut off from its home.
	for i := (hole + 1) & mask; m.slots[i].id != 0; i = (i + 1) & mask {
		if (i-m.home(m.slots[i].id))&mask >= (i-hole)&mask {
			m.slots[hole], hole = m.slots[i], i
		}
	}
	m.slots[hole] = idSlot{}
	m.len--
}

// A keyed holds a value for each id, in the order first seen.
type keyed[T any] struct {
	index  idMap
	ids    []table.ID
	values []T
}

// at returns the value of an id, adding a zero one if it is new. The pointer is
// valid until the next call.
func (k *keyed[T]) at(id table.ID) (value *T, isNew bool) {
	i, ok := k.index.get(id)
	if !ok {
		i = int64(len(k.values))
		k.index.put(id, i)
		if len(k.ids) == cap(k.ids) { // append's own growth would copy each value five times
			k.ids, k.values = slices.Grow(k.ids, len(k.ids)), slices.Grow(k.values, len(k.ids))
		}
		k.ids, k.values = append(k.ids, id), append(k.values, *new(T))
	}
	return &k.values[i], !ok
}

// keep drops the values that are not wanted.
func (k *keyed[T]) keep(wanted func(table.ID, *T) bool) {
	clear(k.index.slots)
	k.index.len = 0
	n := 0
	for i, id := range k.ids {
		if wanted(id, &k.values[i]) {
			k.ids[n], k.values[n] = id, k.values[i]
			k.index.put(id, int64(n))
			n++
		}
	}
	k.ids, k.values = k.ids[:n], k.values[:n]
}

// labelKey returns a label set's id as a key, which must not be zero.
func labelKey(id table.LabelsID) table.ID { return table.ID(id) + 1 }

func keyLabels(key table.ID) table.LabelsID { return table.LabelsID(key - 1) }
