package upstream

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"k8s.io/apimachinery/pkg/util/sets"
)

// hermeticFunctions are those that upstream gives a patch: none reads the environment or the network.
// The built-in ones that make text are listed too, so that they can be charged for.
var hermeticFunctions = sync.OnceValue(func() template.FuncMap {
	functions := sprig.HermeticTxtFuncMap()
	maps.Copy(functions, template.FuncMap{
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	return functions
})

var (
	// randomFunctions draw on chance or the clock, though sprig calls them hermetic.
	randomFunctions = sets.New("randInt", "shuffle", "ago", "bcrypt", "htpasswd", "encryptAES", "genPrivateKey",
		"genCA", "genCAWithKey", "genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey")
	// multiplyingFunctions can cost the product of two arguments, which is too late to learn from their result.
	multiplyingFunctions = sets.New("repeat", "indent", "nindent", "replace", "join", "wrapWith", "without", "mustWithout",
		"trimAll", "trimall")
	wideFormat = regexp.MustCompile(`\*|\d{4}`)
	identifier = regexp.MustCompile(`\w+`)
)

// functions returns the functions that a template's text names, each made to draw on the run's budget.
func (r *run) functions(text string) template.FuncMap {
	functions := template.FuncMap{
		spendFunction: func(work int) (string, error) { return "", r.spend(work) },
		printFunction: func(value any) (any, error) { return value, r.spend(sizeOf(value)) },
	}
	for _, name := range identifier.FindAllString(text, -1) {
		if function := hermeticFunctions()[name]; function != nil && functions[name] == nil {
			functions[name] = r.charged(name, function)
		}
	}
	return functions
}

func (r *run) charged(name string, function any) any {
	switch name {
	case "keys":
		function = func(dicts ...map[string]any) (keys []string) {
			keys = []string{}
			for _, dict := range dicts {
				keys = append(keys, r.keysOf(dict)...)
			}
			return keys
		}
	case "values":
		function = func(dict map[string]any) []any {
			values := []any{}
			for _, key := range r.keysOf(dict) {
				values = append(values, dict[key])
			}
			return values
		}
	}
	original := reflect.ValueOf(function)
	call := original.Call
	if original.Type().IsVariadic() {
		call = original.CallSlice
	}
	// text/template turns a function's panic into the error of the execution.
	return reflect.MakeFunc(original.Type(), func(arguments []reflect.Value) []reflect.Value {
		if randomFunctions.Has(name) {
			r.stopped = errRandom
		}
		if err := r.spend(costOf(name, arguments)); err != nil {
			panic(err)
		}
		results := call(arguments)
		if err := r.spend(measure(results[0], 0, maxWork)); err != nil {
			panic(err)
		}
		return results
	}).Interface()
}

// keysOf lists a map's keys, whose order in sprig is random.
func (r *run) keysOf(dict map[string]any) []string {
	r.sawOrder = true
	keys := slices.Sorted(maps.Keys(dict))
	if r.reversed {
		slices.Reverse(keys)
	}
	return keys
}

// costOf returns the most that a call can cost, within a small factor.
func costOf(name string, arguments []reflect.Value) int {
	// A magnitude is a number's value, or the size of anything else.
	magnitudes := []float64{1, 1}
	total := float64(stepWork)
	for _, argument := range arguments {
		size := float64(measure(argument, 0, maxWork))
		total += size
		if argument.CanInt() {
			size = math.Abs(float64(argument.Int()))
		}
		magnitudes = append(magnitudes, size)
	}
	slices.Sort(magnitudes)
	slices.Reverse(magnitudes)
	switch {
	case multiplyingFunctions.Has(name):
		total += magnitudes[0] * magnitudes[1]
	case strings.HasPrefix(name, "regex"), strings.HasPrefix(name, "mustRegex"):
		total += 16*stepWork + 4*magnitudes[0]*magnitudes[1]
	case name == "uniq", name == "mustUniq":
		total += magnitudes[0] * magnitudes[0] / stepWork
	case name == "until", name == "untilStep":
		total += magnitudes[0] * stepWork
	case name == "seq":
		for _, bound := range arguments[0].Seq2() {
			total += math.Abs(float64(bound.Int())) * stepWork
		}
	case name == "printf":
		const widestVerb = 1e7
		format := arguments[0].String()
		verbs := float64(strings.Count(format, "%"))
		if wideFormat.MatchString(strings.Join(formatVerbs.FindAllString(format, -1), " ")) {
			total += verbs * widestVerb
		}
		total += verbs * (total + 1000)
	case name == "derivePassword":
		total += maxWork / 4
	}
	return int(min(total, maxWork+1))
}

var formatVerbs = regexp.MustCompile(`%[^a-zA-Z%]*`)

func sizeOf(value any) int { return measure(reflect.ValueOf(value), 0, maxWork) }

// measure returns about the size of a value's text, and gives up past a limit: a value may hold itself.
func measure(value reflect.Value, depth, limit int) int {
	const maxDepth = 200
	if depth > maxDepth {
		return maxWork + 1
	}
	size := 0
	switch value.Kind() {
	case reflect.String:
		return value.Len()
	case reflect.Interface:
		return measure(value.Elem(), depth, limit)
	case reflect.Slice, reflect.Map:
		for key, item := range value.Seq2() {
			size += stepWork/4 + depth + measure(key, depth+1, limit-size)
			size += measure(item, depth+1, limit-size)
			if size > limit {
				break
			}
		}
	default:
	}
	return size
}
