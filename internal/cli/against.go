package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/nodekit/nodekit/internal/config"
	"github.com/nodekit/nodekit/internal/gitref"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
)

// mergeBase is the commit that plan --against compares the work tree with.
type mergeBase struct {
	*gitref.Tree
	ref string
}

// planInputs are the four inputs of a plan.
type planInputs struct{ before, after, workloadsBefore, workloads manifest.Input }

func (b mergeBase) inputs(t target) (planInputs, error) {
	var before, after []string
	for _, path := range t.Pools {
		switch was, is := exists(b.Tree, path), exists(manifest.OS{}, path); {
		case path == "-" || manifest.IsCluster(path) || (was || is) && !b.Versioned(path):
			// Planned as new pools, they would pass whatever had changed.
			return planInputs{}, &manifest.Error{
				File: manifest.FileName(path), Message: "git does not keep this, so it has no version at " + b.ref, Fix: "give BEFORE and AFTER instead of --against",
			}
		case was && is:
			before, after = append(before, path), append(after, path)
		case was:
			before = append(before, path)
		default: // reading it says so, if it is on neither side
			after = append(after, path)
		}
	}
	in := planInputs{before: b.input(t.poolFiles, t.Pools, before), after: t.poolFiles.InputOf(t.Pools, after)}
	in.workloadsBefore, in.workloads = b.workloads(t)
	return in, nil
}

// workloads takes those that git does not keep, such as a dump or a render, to be the same on both sides.
func (b mergeBase) workloads(t target) (before, after manifest.Input) {
	var tracked, others []string
	for _, path := range t.Workloads {
		if path != "-" && !manifest.IsCluster(path) && b.Tracked(path) {
			tracked = append(tracked, path)
		} else {
			others = append(others, path)
		}
	}
	if len(t.WorkloadsBefore) > 0 || len(tracked) == 0 {
		return t.workloadFiles.Input(t.WorkloadsBefore...), t.workloadFiles.Input(t.Workloads...)
	}
	shared := t.workloadFiles.Input(others...).Once()
	existed := slices.DeleteFunc(slices.Clone(tracked), func(path string) bool { return !exists(b.Tree, path) })
	return b.input(t.workloadFiles, tracked, existed).And(shared), t.workloadFiles.Input(tracked...).And(shared)
}

func (b mergeBase) input(files *manifest.Reader, names, paths []string) manifest.Input {
	old := *files
	old.Files = b.Tree
	return old.InputOf(names, paths).At(b.ref)
}

// exists is true of a file that cannot be read, too, so that reading it gives the error.
func exists(files manifest.FileSystem, path string) bool {
	_, err := files.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// droppedPools warns of pools that the configuration listed at the merge base and lists no longer.
// Their deletion or move would be in no cluster's plan.
func (b mergeBase) droppedPools(c *config.Config) (findings report.Findings) {
	file, err := b.Open(c.File)
	if err != nil || len(c.Clusters) == 0 {
		return nil
	}
	defer file.Close() //nolint:errcheck // only read
	text, _ := io.ReadAll(file)
	// One that cannot be read may be what the change repairs.
	old, _ := config.Parse(c.File, text, func(_, _ string) error { return nil })
	if old == nil {
		return nil
	}
	var listed []string
	for _, cluster := range c.Clusters {
		listed = append(listed, cluster.Pools...)
	}
	for _, cluster := range old.Clusters {
		for _, path := range cluster.Pools {
			if len(manifest.PathsWithout(listed, []string{path})) == len(listed) {
				findings = append(findings, report.Location{File: c.File}.Finding(report.Warning, rules.NotEvaluated,
					fmt.Sprintf("at %s, the cluster %s had pools in %s, which is no longer listed, so what happens to them is not planned", b.ref, cluster.Name, path),
					"keep the path in the list for this change, even if it is deleted"))
			}
		}
	}
	return findings
}

// openMergeBase looks for the repository from the first of some paths.
func openMergeBase(ctx context.Context, ref string, paths []string) (mergeBase, error) {
	from := "."
	if _, err := os.Stat(paths[0]); err == nil {
		from = paths[0]
	}
	tree, err := gitref.MergeBase(ctx, from, ref)
	if err != nil {
		return mergeBase{}, fmt.Errorf("--against: %w", err)
	}
	return mergeBase{tree, ref}, nil
}
