package main

import (
	"fmt"

	"github.com/nodekit/nodekit/internal/rules"
)

const draft = "http://json-schema.org/draft-07/schema#"

// schema is the part of JSON Schema that the charts use. It has no references, so
// that a property can be copied into another schema as it stands.
type schema struct {
	Schema      string   `json:"$schema,omitempty"`
	Comment     string   `json:"$comment,omitempty"`
	Description string   `json:"description,omitempty"`
	Type        any      `json:"type,omitempty"` // a name, or a list of names
	Enum        []string `json:"enum,omitempty"`

	Pattern   string   `json:"pattern,omitempty"`
	MaxLength int      `json:"maxLength,omitempty"`
	AllOf     []schema `json:"allOf,omitempty"`

	Items       *schema `json:"items,omitempty"`
	MinItems    int     `json:"minItems,omitempty"`
	MaxItems    int     `json:"maxItems,omitempty"`
	UniqueItems bool    `json:"uniqueItems,omitempty"`

	Required             []string          `json:"required,omitempty"`
	Properties           map[string]schema `json:"properties,omitempty"`
	PropertyNames        *schema           `json:"propertyNames,omitempty"`
	AdditionalProperties any               `json:"additionalProperties,omitempty"` // a schema, or false
	MaxProperties        int               `json:"maxProperties,omitempty"`
}

func orNull(kind string) []string { return []string{kind, "null"} }

// keySchema takes a second pattern for the lengths of a key's two parts.
func keySchema(description, pattern string) schema {
	return schema{
		Description: description, Type: "string", Pattern: pattern,
		AllOf: []schema{{Pattern: fmt.Sprintf(`^([^/]{1,%d}/)?[^/]{1,%d}$`, maxDomain, maxName)}},
	}
}

// poolSchema holds syntax alone. Who may use a key depends on the policy's
// options, and the schema must refuse nothing that some policy accepts.
func poolSchema() schema {
	key := keySchema("A Kubernetes label key: "+rules.KeyFix+".", keyPattern)
	value := schema{
		Description: `A Kubernetes label value. Quote one that YAML reads as a boolean or a number, such as "on" or "1.10".`,
		Type:        "string", Pattern: valuePattern, MaxLength: maxName,
	}
	return schema{Schema: draft, Comment: notice, Type: "object", Properties: map[string]schema{
		"labels": {
			Description: "Node labels. Those that Cluster API syncs change in place; an edit to any other replaces the pool's nodes.",
			Type:        orNull("object"), MaxProperties: rules.MaxEntries,
			PropertyNames: &key, AdditionalProperties: value,
		},
		"taints": {
			Description: "Node taints. An edit replaces the pool's nodes.",
			Type:        orNull("array"), MaxItems: rules.MaxEntries,
			Items: &schema{
				Type: "object", Required: []string{"key", "effect"}, AdditionalProperties: false,
				Properties: map[string]schema{"key": key, "value": value, "effect": {Type: "string", Enum: rules.Effects()}},
			},
		},
	}}
}

// policySchema describes the values of the admission policy's chart.
func policySchema() schema {
	entry := keySchema("A key such as example.com/team, or a domain as example.com/*.",
		`^((`+domain+`/)?`+name+`|`+domain+`/\*)$`)
	return schema{
		Schema: draft, Comment: notice, Type: "object", AdditionalProperties: false,
		Required: []string{"validationActions"},
		Properties: map[string]schema{
			"syncLabels":  {Type: orNull("array"), Items: &schema{Type: "string"}},
			"allowKeys":   {Type: orNull("array"), Items: &entry},
			"reserveKeys": {Type: orNull("array"), Items: &entry},
			"validationActions": {
				Type: "array", MinItems: 1, UniqueItems: true,
				Items: &schema{Type: "string", Enum: []string{"Deny", "Warn", "Audit"}},
			},
			"namespaceSelector": {Type: orNull("object")},
			"global":            {Description: "Helm adds it to the values of a subchart.", Type: orNull("object")},
		},
	}
}
