package upstream

import (
	"regexp"
	"sync"
)

// pattern is compiled when it is first needed, which keeps the command's start short.
type pattern func() *regexp.Regexp

func matching(expression string) pattern {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile("^" + expression + "$") })
}

const (
	dnsLabel     = `[a-z0-9]([-a-z0-9]*[a-z0-9])?`
	dnsSubdomain = dnsLabel + `(\.` + dnsLabel + `)*`
	keyName      = `([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]`
)

var (
	namePattern      = matching(dnsSubdomain)
	kindPattern      = matching(`[a-zA-Z]([-a-zA-Z0-9]*[a-zA-Z0-9])?`)
	versionPattern   = matching(dnsSubdomain + `\/[a-z]([-a-z0-9]*[a-z0-9])?`)
	conditionPattern = matching(`(` + dnsSubdomain + `/)?(` + keyName + `)`)
	rangePattern     = matching(`\[[0-9]+-[0-9]+\]`)
)

// These tables are keyed like those of schema.go, and the same test holds them to the CRDs.
var (
	patterns = map[string]pattern{
		"conditionType":                     conditionPattern,
		"unhealthyMachineConditions[].type": conditionPattern,
		"taints[].key":                      matching(`(` + dnsSubdomain + `\/)?` + keyName),
		"classNamespace":                    matching(dnsLabel),
		"classRef.namespace":                matching(dnsLabel),
		"unhealthyRange":                    rangePattern,
		"unhealthyInRange":                  rangePattern,
	}
	patternsInV1Beta2 = map[string]pattern{
		"apiGroup": namePattern, "kind": kindPattern, "apiVersion": versionPattern,
		"configRef.name": namePattern, "infrastructureRef.name": namePattern, "controlPlaneRef.name": namePattern,
		"classRef.name": namePattern, "templateRef.name": namePattern,
		"machineDeployments[].name": namePattern, "machinePools[].name": namePattern,
	}
	maxLengths = map[string]int{
		"clusterName": 63, "machineDeployments[].name": 63, "machinePools[].name": 63, "dataSecretName": 253,
		"failureDomain": 256, "variables[].name": 256, "patches[].name": 256, "patches[].description": 1024,
		"enabledIf": 256, "jsonPatches[].path": 512, "valueFrom.variable": 256, "valueFrom.template": 10240,
	}
)
