// Package fleet gathers the pools in a set of documents, and holds them to the policy.
package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nodekit/nodekit/bootstrap"
	"github.com/nodekit/nodekit/bootstrap/kairos"
	"github.com/nodekit/nodekit/bootstrap/talos"
	"github.com/nodekit/nodekit/internal/clusterapi"
	"github.com/nodekit/nodekit/internal/cozystack"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/pool"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// Options says how pools are judged.
type Options struct {
	Policy bootstrap.Policy
	// OS and Format override what each pool says, unless they are empty.
	OS, Format string
}

// Backend returns the backend that writes a pool's bootstrap config.
func (o Options) Backend(p *pool.Pool) bootstrap.OSBackend {
	if p.OS == pool.Kairos {
		return kairos.Backend{Format: kairos.Format(cmp.Or(o.Format, p.Format))}
	}
	return talos.Backend{}
}

// Load returns the pools among the documents, sorted, each with its findings. The
// error joins a *manifest.Error for each document that cannot be read.
func Load(documents []*manifest.Document, opts Options) ([]*pool.Pool, error) {
	objects := pool.IndexObjects(documents)
	pools, err := clusterapi.Read(documents, objects, opts.Policy.Labels)
	errs := []error{err}
	for _, d := range documents {
		found, err := cozystack.Read(d, objects)
		pools, errs = append(pools, found...), append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	unread := clusterapi.Unread(documents, objects)
	first := make(map[pool.ID]*pool.Pool, len(pools))
	distinct := pools[:0]
	for _, p := range pools {
		p.OS, p.Unread = cmp.Or(opts.OS, p.OS), unread
		validate(p, opts)
		kept, repeated := first[p.ID]
		if !repeated {
			first[p.ID], distinct = p, append(distinct, p)
			continue
		}
		p.Report(report.Error, rules.DuplicatePool, p.Locate(""),
			fmt.Sprintf("this pool is also defined at %s:%d", kept.Document.File, kept.Line), "remove or rename one of the two")
		kept.Findings = append(kept.Findings, p.Findings...)
	}
	slices.SortFunc(distinct, Compare)
	return distinct, nil
}

// Compare orders pools as output lists them.
func Compare(a, b *pool.Pool) int {
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID.Namespace, b.ID.Namespace),
		cmp.Compare(a.ID.Cluster, b.ID.Cluster), cmp.Compare(a.ID.Pool, b.ID.Pool))
}

// Unread returns the objects beside the pools that make nodes, and cannot be read as pools.
func Unread(pools []*pool.Pool) []*pool.Pool {
	if len(pools) == 0 {
		return nil
	}
	return pools[0].Unread
}

// Findings returns those of all the pools, and of the unread objects beside them.
func Findings(pools []*pool.Pool) report.Findings {
	var findings report.Findings
	for _, p := range slices.Concat(pools, Unread(pools)) {
		findings = append(findings, p.Findings...)
	}
	return findings.Sorted()
}

func validate(p *pool.Pool, opts Options) {
	layout, errs := opts.Policy.Resolve(p.Spec, p.Path)
	// What could not be read as typed would fail again, for a reason that misleads.
	misread := map[string]bool{}
	for _, finding := range p.Findings {
		if finding.Rule == rules.WrongType {
			misread[finding.Field] = true
		}
	}
	for _, err := range errs {
		entry := err.Field[:strings.LastIndex(err.Field, "]")+1]
		if at := p.Locate(err.Field); !misread[at.Field] && !misread[entry] {
			message, fix := rules.Explain(err)
			p.Report(report.Error, err.Origin, at, message, withFlag(err, fix))
		}
	}
	if len(errs) > 0 || p.OS != pool.Kairos { // Talos has no limits of its own
		return
	}
	if _, err := opts.Backend(p).Render(layout.Registration); err != nil {
		p.Report(report.Error, rules.BackendLimit, p.Locate(p.Path.Child("labels").String()), err.Error(), "")
	}
}

// withFlag words a fix for the command line, where the policy is a set of flags.
func withFlag(err *field.Error, fix string) string {
	if rest, ok := strings.CutSuffix(fix, "allow the key in the policy"); ok {
		return fmt.Sprintf("%spass --allow-key %s", rest, err.BadValue)
	}
	return fix
}
