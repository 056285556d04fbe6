package topic

import "strings"

// Tree maps topic names or filters to values, and searches in both directions.
// The zero Tree is empty. It does no locking.
type Tree[V any] struct {
	root node[V]
	size int
}

type node[V any] struct {
	children   map[string]*node[V]
	plus, hash *node[V]
	value      V
	present    bool
}

func (n *node[V]) child(level string) *node[V] {
	switch level {
	case "+":
		return n.plus
	case "#":
		return n.hash
	}
	return n.children[level]
}

func (n *node[V]) setChild(level string, child *node[V]) {
	switch {
	case level == "+":
		n.plus = child
	case level == "#":
		n.hash = child
	case child == nil:
		delete(n.children, level)
	default:
		if n.children == nil {
			n.children = map[string]*node[V]{}
		}
		n.children[strings.Clone(level)] = child
	}
}

// Len returns the number of keys.
func (t *Tree[V]) Len() int { return t.size }

// Get returns the value stored under exactly this key.
func (t *Tree[V]) Get(key string) (value V, ok bool) {
	n := &t.root
	for level := range strings.SplitSeq(key, "/") {
		if n = n.child(level); n == nil {
			return value, false
		}
	}
	return n.value, n.present
}

// Set stores value under key.
func (t *Tree[V]) Set(key string, value V) {
	n := &t.root
	for level := range strings.SplitSeq(key, "/") {
		child := n.child(level)
		if child == nil {
			child = &node[V]{}
			n.setChild(level, child)
		}
		n = child
	}
	if !n.present {
		t.size++
	}
	n.value, n.present = value, true
}

// Delete removes key and the branches that only it needed.
func (t *Tree[V]) Delete(key string) {
	if _, ok := t.Get(key); ok {
		t.root.delete(key)
		t.size--
	}
}

func (n *node[V]) delete(key string) {
	level, rest, more := strings.Cut(key, "/")
	child := n.child(level)
	if more {
		child.delete(rest)
	} else {
		var zero V
		child.value, child.present = zero, false
	}
	if !child.present && child.plus == nil && child.hash == nil && len(child.children) == 0 {
		n.setChild(level, nil)
	}
}

// Covering visits the value of every stored filter that covers name.
func (t *Tree[V]) Covering(name string, visit func(V)) {
	t.root.covering(name, !IsSystem(name), visit)
}

func (n *node[V]) covering(name string, wildcards bool, visit func(V)) {
	if wildcards {
		n.hash.visit(visit)
	}
	if n.plus == nil && len(n.children) == 0 {
		return
	}
	level, rest, more := name, "", false
	if i := strings.IndexByte(name, '/'); i >= 0 {
		level, rest, more = name[:i], name[i+1:], true
	}
	next := [2]*node[V]{n.children[level]}
	if wildcards {
		next[1] = n.plus
	}
	for _, child := range next {
		switch {
		case child == nil:
		case more:
			child.covering(rest, true, visit)
		default:
			child.visit(visit)
			child.hash.visit(visit) // "a/#" covers "a"
		}
	}
}

func (n *node[V]) visit(visit func(V)) {
	if n != nil && n.present {
		visit(n.value)
	}
}

// CoveredBy visits, in no fixed order, the value of every stored name that filter covers.
func (t *Tree[V]) CoveredBy(filter string, visit func(V)) {
	t.root.coveredBy(filter, true, visit)
}

func (n *node[V]) coveredBy(filter string, top bool, visit func(V)) {
	level, rest, more := strings.Cut(filter, "/")
	descend := func(child *node[V]) {
		switch {
		case child == nil:
		case level == "#":
			child.coveredBy("#", false, visit)
		case more:
			child.coveredBy(rest, false, visit)
		default:
			child.visit(visit)
		}
	}
	if level != "+" && level != "#" {
		descend(n.children[level])
		return
	}
	if level == "#" {
		n.visit(visit)
	}
	for name, child := range n.children {
		if !top || !IsSystem(name) {
			descend(child)
		}
	}
}
