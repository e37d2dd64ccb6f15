package manifest

import (
	"io"
	"os"
	"strings"
)

const clusterPrefix = "cluster:"

// IsCluster reports whether a path names a kubeconfig context. A file of that name wins.
func IsCluster(path string) bool {
	if !strings.HasPrefix(path, clusterPrefix) {
		return false
	}
	_, err := os.Lstat(path)
	return err != nil
}

// Pages gathers the objects of a cluster from an API server's replies.
type Pages struct {
	w    *walker
	name string
}

func (w *walker) cluster(path string) {
	if !w.firstVisit(path) {
		return
	}
	if err := w.Cluster(w.ctx, strings.TrimPrefix(path, clusterPrefix), &Pages{w, path}); err != nil {
		w.fail(path, err)
	}
}

// Read returns the objects in a reply, and its token for the next page. They have no lines, and their
// File is the cluster's path. They count against the limits, but are not in the result until Add.
func (p *Pages) Read(body io.Reader) (documents []*Document, next string, err error) {
	s := p.w.newStream(p.name)
	s.unnumbered = true
	roots, err := s.read(countingReader{body, s.budget})
	if err != nil {
		return nil, "", err
	}
	if len(roots) != 1 || roots[0].Get("kind") == nil {
		return nil, "", &Error{Message: "the reply is not a Kubernetes object"}
	}
	if items := roots[0].Get("items"); items != nil && items.Len() == 0 { // which may be null
		return nil, roots[0].Get("metadata", "continue").Value(), nil
	}
	documents, fault := s.documents(p.name, true, roots)
	return documents, roots[0].Get("metadata", "continue").Value(), fault.orNil()
}

// Add puts objects in the result.
func (p *Pages) Add(documents ...*Document) { p.w.Documents = append(p.w.Documents, documents...) }

// Forbid notes a kind that could not be read, or only in one namespace. It counts as one, as its objects cannot be counted.
func (p *Pages) Forbid(kind, except string) {
	reason := "forbidden in " + p.name
	if except != "" {
		reason += " outside the namespace " + except
	}
	p.w.skip(p.name, kind, reason)
	p.w.warn(p.name, "reading "+kind+" objects is "+reason+", so they are not checked", "allow get and list on them")
	p.w.Findings[len(p.w.Findings)-1].Cause = reason
}
