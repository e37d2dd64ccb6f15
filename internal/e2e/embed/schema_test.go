package embed

import (
	"path/filepath"
	"testing"

	"github.com/nodekit/nodekit/internal/rules"
)

// schemaChart returns a chart with no templates and the given schema.
func schemaChart(t *testing.T, schema object) string {
	t.Helper()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "Chart.yaml"), []byte("apiVersion: v2\nname: schema\nversion: 0.0.0\n"))
	writeFile(t, filepath.Join(dir, "values.schema.json"), toJSON(t, schema))
	return dir
}

func TestSchema(t *testing.T) {
	schema := fromYAML(t, string(readFile(t, filepath.Join(libraryChart, "pool.schema.json"))))
	// The properties are copied into another schema, as a chart's maintainer would.
	pool := object{"properties": schema["properties"]}
	chart := schemaChart(t, object{"$schema": schema["$schema"], "properties": object{
		"accept": object{"items": pool},
		"refuse": object{"items": object{"not": pool}},
	}})

	syntax := map[string]bool{rules.LabelKey: true, rules.LabelValue: true, rules.TaintKey: true, rules.TaintValue: true, rules.TaintEffect: true}
	var accept, refuse []object
	for _, b := range batches(t) {
		policy := b.options.policy(t)
		for _, p := range b.pools {
			if p.pool == nil {
				continue
			}
			_, errs := policy.Resolve(*p.pool, nil)
			malformed := false
			for _, err := range errs {
				malformed = malformed || syntax[err.Origin] || err.Origin == rules.TooMany && err.Field != "roles"
			}
			// Any other fault is the policy's to find, and another policy may accept the pool.
			if malformed {
				refuse = append(refuse, p.values)
			} else {
				accept = append(accept, p.values)
			}
		}
	}
	for _, values := range typeFaults {
		if values["labels"] != nil || values["taints"] != nil {
			refuse = append(refuse, values)
		}
	}
	t.Logf("%d pools to accept and %d to refuse", len(accept), len(refuse))
	mustTemplate(t, "schema", chart, object{"accept": accept, "refuse": refuse})

	// As it stands, the file is a chart's whole schema.
	_, err := template(t, "schema", schemaChart(t, schema), "taints: [{key: a, effect: noschedule}]")
	wantError(t, err, "effect", "PreferNoSchedule")
}
