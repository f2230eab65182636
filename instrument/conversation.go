package instrument

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/ratelog/ratelog/instrument/internal/wire"
)

// conversation returns an id that the turns of one conversation share, or "".
//
// The id is a hash of the opening words, on which replicas agree however the instructions
// change. Only when the same words open another conversation under other instructions does
// that one get an id of its own, which this process then remembers for its later turns.
func (x *exchange) conversation(facts *wire.Request) string {
	threads := &x.transport.threads
	if facts.Opening == 0 {
		id, _ := threads.get(facts.Previous)
		return id
	}
	words := x.keyedHash(facts.Opening)
	instructed, answered := words^facts.Instructions, words^facts.FirstAnswer
	id, found := threads.get(instructed)
	latest, wordsAreTaken := threads.get(words)
	switch {
	case found:
	case !wordsAreTaken:
		id = idOf(words)
	case facts.FirstAnswer == 0:
		id = idOf(x.keyedHash(instructed))
	default:
		id, found = threads.get(answered)
		if !found {
			id = latest
		}
	}
	if facts.FirstAnswer == 0 {
		threads.put(instructed, id)
	}
	threads.put(answered, id) // on a first turn, the key is the words alone
	return id
}

// minSecret is the shortest key that is taken to be unguessable. Local servers
// are given placeholders such as "ollama".
const minSecret = 20

var processSecret = sync.OnceValue(rand.Text)

// keyedHash hides a digest, and the tenant, behind the best secret at hand.
func (x *exchange) keyedHash(digest uint64) uint64 {
	var buffer [256]byte
	message := append(buffer[:0], "ratelog conversation\x00"...)
	switch configured := x.transport.settings.conversationKey; {
	case configured != "":
		message = append(message, configured...)
	case len(x.credential) >= minSecret:
		message = append(message, x.credential...)
	default:
		message = append(append(message, processSecret()...), x.credential...)
	}
	// The secret is a prefix, which is sound here: what follows has a fixed length
	// and the sum is truncated, so it cannot be extended.
	message = binary.LittleEndian.AppendUint64(message, digest)
	message = binary.LittleEndian.AppendUint64(message, xxhash.Sum64String(x.scope.Tenant))
	sum := sha256.Sum256(message)
	return binary.BigEndian.Uint64(sum[:])
}

func idOf(hash uint64) string {
	var buffer [8]byte
	return hexOf(binary.BigEndian.AppendUint64(buffer[:0], hash))
}
