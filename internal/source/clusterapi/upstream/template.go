package upstream

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	yamlv2 "go.yaml.in/yaml/v2"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/nodekit/nodekit/internal/source/clusterapi/management"
)

// Upstream runs a user's template with no limit, and offers no way to set one. So each is first run here, on the
// same data and within a budget, and upstream is given only those that end, and end the same way every time.
// Work is counted and not timed, so that a verdict does not depend on the machine.
const (
	// maxWork is in bytes handled. docs/clusterapi.md states it.
	maxWork   = 16 << 20
	maxOutput = 1 << 20
	// stepWork is the cost of a call, of a turn of a loop, and of an item of a list or map.
	stepWork = 64
)

var (
	errTooCostly = errors.New("passes the limits on a template's work and output")
	errRandom    = errors.New("has a random result")
)

// boundedTemplate is a template whose every loop, call and output draws on a budget.
type boundedTemplate struct {
	template *template.Template
	// err is why it cannot be parsed, or that it once passed the limits.
	err error
	// reads are the dotted paths of the fields that it names.
	reads []string
	// loops is set if it has a range, or calls a template.
	loops bool
	run   run
}

// run is the state of one execution.
type run struct {
	work   int
	output bytes.Buffer
	// stopped is errTooCostly or errRandom.
	stopped error
	// sawOrder is set once a map's keys have been listed, and reversed turns their order around.
	sawOrder, reversed bool
}

func (r *run) spend(work int) error {
	if r.work += work; work < 0 || r.work > maxWork {
		r.stopped = errTooCostly
	}
	return r.stopped
}

func (r *run) Write(text []byte) (int, error) {
	if r.output.Len()+len(text) > maxOutput {
		r.stopped = errTooCostly
		return 0, r.stopped
	}
	return r.output.Write(text)
}

func parseTemplate(text string) *boundedTemplate {
	t := &boundedTemplate{}
	t.template, t.err = template.New("tpl").Funcs(hermeticFunctions()).Parse(text)
	if t.err != nil {
		return t
	}
	for _, defined := range t.template.Templates() {
		t.instrument(defined.Root)
		chargeEachRun(defined.Root)
	}
	t.template.Funcs(t.run.functions(text))
	slices.Sort(t.reads)
	t.reads = slices.Compact(t.reads)
	return t
}

// The functions that instrument adds calls to. A user's template cannot name them: it is parsed before they exist.
const (
	spendFunction = "nodekitSpend"
	printFunction = "nodekitPrint"
)

// chargeEachRun makes a body cost its length each time that it runs.
func chargeEachRun(body *parse.ListNode) {
	work := stepWork + len(body.String())
	amount := &parse.NumberNode{NodeType: parse.NodeNumber, IsInt: true, Int64: int64(work), Text: fmt.Sprint(work)}
	call := &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier(spendFunction), amount}}
	action := &parse.ActionNode{NodeType: parse.NodeAction, Pipe: &parse.PipeNode{NodeType: parse.NodePipe, Cmds: []*parse.CommandNode{call}}}
	body.Nodes = slices.Insert(body.Nodes, 0, parse.Node(action))
}

// instrument charges for loops and output, and notes the fields that are read.
func (t *boundedTemplate) instrument(node parse.Node) {
	branch := func(b *parse.BranchNode) {
		t.instrument(b.Pipe)
		t.instrument(b.List)
		if b.ElseList != nil {
			t.instrument(b.ElseList)
		}
	}
	switch node := node.(type) {
	case *parse.ListNode:
		for _, child := range node.Nodes {
			t.instrument(child)
		}
	case *parse.ActionNode:
		t.instrument(node.Pipe)
		if len(node.Pipe.Decl) == 0 {
			call := &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{parse.NewIdentifier(printFunction)}}
			node.Pipe.Cmds = append(node.Pipe.Cmds, call)
		}
	case *parse.IfNode:
		branch(&node.BranchNode)
	case *parse.WithNode:
		branch(&node.BranchNode)
	case *parse.RangeNode:
		branch(&node.BranchNode)
		chargeEachRun(node.List)
		t.loops = true
	case *parse.TemplateNode:
		t.loops = true
		if node.Pipe != nil {
			t.instrument(node.Pipe)
		}
	case *parse.PipeNode:
		for _, command := range node.Cmds {
			for _, argument := range command.Args {
				t.instrument(argument)
			}
		}
	case *parse.ChainNode:
		t.instrument(node.Node)
	case *parse.FieldNode:
		t.reads = append(t.reads, strings.Join(node.Ident, "."))
	case *parse.VariableNode:
		if node.Ident[0] == "$" && len(node.Ident) > 1 {
			t.reads = append(t.reads, strings.Join(node.Ident[1:], "."))
		}
	case *parse.StringNode: // as in: index . "name"
		t.reads = append(t.reads, node.Text)
	}
}

// render returns the template's value as JSON.
func (t *boundedTemplate) render(data map[string]any) (string, error) {
	value, err := t.renderOnce(data, false)
	if err != nil || !t.run.sawOrder {
		return value, err
	}
	if again, err := t.renderOnce(data, true); err != nil || again != value {
		return "", errRandom
	}
	return value, nil
}

func (t *boundedTemplate) renderOnce(data map[string]any, reversed bool) (string, error) {
	if err := t.execute(data, reversed); err != nil {
		return "", err
	}
	// Aliases can make a value far larger than its text.
	var parsed any
	if bytes.ContainsRune(t.run.output.Bytes(), '*') && yamlv2.Unmarshal(t.run.output.Bytes(), &parsed) == nil && sizeOf(parsed) > maxWork {
		return "", errTooCostly
	}
	value, err := yaml.YAMLToJSON(t.run.output.Bytes())
	if err != nil {
		return "", errors.New("its output is not YAML") // the parser's message may quote it
	}
	return string(value), nil
}

func (t *boundedTemplate) execute(data map[string]any, reversed bool) error {
	if t.err != nil {
		return t.err
	}
	t.run = run{reversed: reversed}
	err := t.template.Execute(&t.run, runtime.DeepCopyJSON(data)) // a template can edit its data
	if errors.Is(t.run.stopped, errTooCostly) {
		t.err = errTooCostly // so that a fleet pays for it once
	}
	if t.run.stopped != nil {
		return t.run.stopped
	}
	if err != nil {
		return errors.New(templatePrefix.ReplaceAllString(err.Error(), "line $1 of its template: "))
	}
	return nil
}

var templatePrefix = regexp.MustCompile(`^template: [^:]*:(\d+):\d+: executing "[^"]*" `)

// checkNaming returns a fault if a template for names is too costly for the webhooks to try.
func checkNaming(field, text string) *management.Fault {
	if text == "" {
		return nil
	}
	name := map[string]any{"name": "name", "topologyName": "name"}
	data := map[string]any{"random": "abcde", "cluster": name, "machineSet": name, "machineDeployment": name, "machinePool": name}
	// The webhooks' own data differ a little, so a loop that ends here might not end there.
	if t := parseTemplate(text); t.loops || errors.Is(t.execute(data, false), errTooCostly) {
		return new(notEvaluated(field, "its template for names has a loop, or %v", errTooCostly))
	}
	return nil
}
