package instrument

import "sync"

// generation is how many keys a [recent] is sure to keep.
const generation = 8192

// A recent is a map that forgets the keys that were set longest ago. The zero
// value is empty, and it is safe for concurrent use.
type recent[V any] struct {
	mu         sync.Mutex
	young, old map[uint64]V
}

func (r *recent[V]) get(key uint64) (V, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.find(key)
}

func (r *recent[V]) find(key uint64) (V, bool) {
	if v, ok := r.young[key]; ok {
		return v, true
	}
	v, ok := r.old[key]
	return v, ok
}

func (r *recent[V]) put(key uint64, v V) {
	r.update(key, func(V) (V, bool) { return v, true })
}

// update replaces a key's value, the zero one if it has none, with what change
// returns, or deletes it if change returns false.
func (r *recent[V]) update(key uint64, change func(V) (V, bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	v, _ := r.find(key)
	delete(r.old, key)
	v, keep := change(v)
	if !keep {
		delete(r.young, key)
		return
	}
	if r.young == nil || len(r.young) >= generation {
		r.young, r.old = map[uint64]V{}, r.young
	}
	r.young[key] = v
}
