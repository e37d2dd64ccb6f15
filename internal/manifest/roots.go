package manifest

// ParseRoots is Parse for text whose documents need not be objects, such as a JSON
// patch. It leaves lists whole, and identifies no document.
func ParseRoots(name string, data []byte) ([]*Document, error) {
	b := newBuilder(&budget{})
	roots, fault := b.parse(name, data)
	if fault != nil {
		return nil, fault.in(name)
	}
	documents := make([]*Document, len(roots))
	for i, root := range roots {
		documents[i] = &Document{File: name, Root: root, faults: b.faults}
	}
	return documents, nil
}
