package dock

import (
	"runtime/debug"
	"runtime/metrics"
)

const (
	// A dock that allocates less than this between two looks is quiet.
	quietBytes = 1 << 20
	burstBytes = 16 << 20
)

// A scavenger hands memory back to the machine once a burst of work is over,
// which the runtime alone would take minutes to do.
type scavenger struct{ atLastLook, atLastRelease uint64 }

func (s *scavenger) look() {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	allocated := sample[0].Value.Uint64()
	if allocated-s.atLastLook < quietBytes && allocated-s.atLastRelease > burstBytes {
		debug.FreeOSMemory()
		debug.FreeOSMemory() // pools are emptied by the second collection
		s.atLastRelease = allocated
	}
	s.atLastLook = allocated
}
