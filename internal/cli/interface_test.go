package cli

import (
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/nodekit/nodekit/internal/fields"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/ruledoc"
)

const (
	moduleRoot      = "../.."
	interfaceRecord = moduleRoot + "/api/interface.txt"
)

var update = flag.Bool("update", false, "record additions in api/interface.txt")

// Each line of the record is a promise: none may go, and each new one is recorded.
func TestRecordedInterface(t *testing.T) {
	current := slices.Concat(commandLines(newRootCommand(newStreams(nil, io.Discard, io.Discard))), jsonLines(), chartLines(t))
	for _, rule := range ruleNames(t) {
		current = append(current, "rule "+rule)
	}
	slices.Sort(current)
	current = slices.Compact(current)

	recorded := strings.FieldsFunc(readFile(t, interfaceRecord), func(r rune) bool { return r == '\n' })
	for _, line := range recorded {
		if !slices.Contains(current, line) {
			t.Errorf("incompatible: this is gone or changed: %s", line)
		}
	}
	if *update && !t.Failed() {
		if err := os.WriteFile(interfaceRecord, []byte(strings.Join(current, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range current {
		if !slices.Contains(recorded, line) {
			t.Errorf("not recorded; run make api: %s", line)
		}
	}
}

func TestEveryRuleIsExplained(t *testing.T) {
	groups, err := ruledoc.Groups()
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(ruleNames(t), ruleNamesIn(groups...), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("-in the code +in internal/ruledoc/rules.yaml:\n%s", diff)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// matchesIn returns the last group of each match in the files, leaving out tests.
func matchesIn(t *testing.T, glob, pattern string) []string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(moduleRoot, glob))
	var found []string
	for _, file := range slices.DeleteFunc(files, func(file string) bool { return strings.HasSuffix(file, "_test.go") }) {
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(readFile(t, file), -1) {
			found = append(found, match[len(match)-1])
		}
	}
	if len(found) == 0 {
		t.Fatalf("nothing in %s matches %s", glob, pattern)
	}
	return found
}

func ruleNames(t *testing.T) []string {
	return slices.Concat(
		matchesIn(t, "internal/rules/names.go", `(?m)^\t\w+ += "([a-z-]+)"$`),
		matchesIn(t, "ssa/*.go", `Reason += "([a-z-]+)"`),
	)
}

func commandLines(cmd *cobra.Command) []string {
	lines := []string{"command " + cmd.CommandPath()}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		name := fmt.Sprintf("flag %s --%s", cmd.CommandPath(), f.Name)
		lines = append(lines, fmt.Sprintf("%s %s, default %q", name, f.Value.Type(), f.DefValue))
		if f.Shorthand != "" {
			lines = append(lines, name+" is -"+f.Shorthand)
		}
		if choice, ok := f.Value.(choice); ok {
			for _, value := range choice.allowed {
				lines = append(lines, name+" takes "+value)
			}
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, commandLines(sub)...)
	}
	return lines
}

func jsonLines() []string {
	var lines []string
	var walk func(path string, t reflect.Type)
	walk = func(path string, t reflect.Type) {
		switch t.Kind() {
		case reflect.Pointer:
			walk(path, t.Elem())
		case reflect.Slice:
			walk(path+"[]", t.Elem())
		case reflect.Map:
			walk(path+"{}", t.Elem())
		case reflect.Struct:
			if _, custom := t.MethodByName("MarshalJSON"); custom {
				lines = append(lines, path+" "+t.Name())
			}
			for field := range t.Fields() {
				if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); field.Anonymous && name == "" {
					walk(path, field.Type)
				} else if field.IsExported() && name != "-" {
					walk(path+"."+name, field.Type)
				}
			}
		default:
			lines = append(lines, path+" "+strings.TrimRight(t.Kind().String(), "0123456789"))
		}
	}
	for command, result := range map[string]reflect.Type{
		"validate": reflect.TypeFor[validateResult](), "render": reflect.TypeFor[renderResult](),
		"plan": reflect.TypeFor[planResult](), "schedule": reflect.TypeFor[report.Schedule](),
		"fields explain": reflect.TypeFor[fields.Explanations](), "fields migrate": reflect.TypeFor[fields.Migrations](),
		"csinode": reflect.TypeFor[csinodeResult](), "version": reflect.TypeFor[versionResult](),
		"explain": reflect.TypeFor[explainResult](),
	} {
		walk("json "+command+" ", result)
	}
	return lines
}

func chartLines(t *testing.T) []string {
	var lines []string
	for _, helper := range matchesIn(t, "charts/nodekit/templates/*", `define "(nodekit\.[^_"][^"]*)"`) {
		lines = append(lines, "chart nodekit template "+helper)
	}
	var walk func(path string, values *manifest.Node)
	walk = func(path string, values *manifest.Node) {
		if values.Type() != manifest.Map || values.Len() == 0 {
			lines = append(lines, path+", default "+values.JSON())
		}
		for key, value := range values.Entries() {
			walk(path+"."+key.Value(), value)
		}
	}
	for _, chart := range []string{"nodekit-policy", "csinode-syncer"} {
		documents, err := manifest.Parse(chart, []byte(readFile(t, moduleRoot+"/charts/"+chart+"/values.yaml")))
		if err != nil {
			t.Fatal(err)
		}
		walk("chart "+chart+" value ", documents[0].Root)
	}
	return lines
}
