package store

import "strings"

// write is one change to the database. A nil value deletes the key.
type write struct {
	key   string
	value []byte
}

// staging is the database as the writer sees it: what is on disk, under the writes
// of the blocks that no checkpoint has saved yet. Only the writer uses it.
type staging struct {
	db      *database
	latest  map[string]stagedValue
	current []write   // of the block in progress
	unsaved [][]write // of the ended blocks, oldest first
	ended   uint64    // counts blocks since Open
}

type stagedValue struct {
	value []byte
	block uint64 // what ended was when it was written
}

func newStaging(db *database) *staging {
	return &staging{db: db, latest: map[string]stagedValue{}}
}

// put stages a value, or a deletion if it is nil.
func (s *staging) put(key string, value []byte) {
	s.latest[key] = stagedValue{value, s.ended}
	s.current = append(s.current, write{key, value})
}

func (s *staging) get(key string) (value []byte, ok bool, err error) {
	if staged, ok := s.latest[key]; ok {
		return staged.value, staged.value != nil, nil
	}
	return s.db.get(key)
}

// scan visits the keys that start with prefix, in no fixed order.
func (s *staging) scan(prefix string, visit func(key string, value []byte) error) error {
	for key, staged := range s.latest {
		if staged.value != nil && strings.HasPrefix(key, prefix) {
			if err := visit(key, staged.value); err != nil {
				return err
			}
		}
	}
	return s.db.scan(prefix, func(key string, value []byte) error {
		if _, staged := s.latest[key]; staged {
			return nil
		}
		return visit(key, value)
	})
}

// endBlock returns the writes since the last call, in order.
func (s *staging) endBlock() []write {
	writes := s.current
	s.current, s.unsaved = nil, append(s.unsaved, writes)
	s.ended++
	return writes
}

// forget drops the writes of all but the last keep blocks, as the disk has them now.
func (s *staging) forget(keep uint64) {
	for uint64(len(s.unsaved)) > keep {
		block := s.ended - uint64(len(s.unsaved))
		for _, w := range s.unsaved[0] {
			if s.latest[w.key].block == block {
				delete(s.latest, w.key)
			}
		}
		s.unsaved[0], s.unsaved = nil, s.unsaved[1:]
	}
}
