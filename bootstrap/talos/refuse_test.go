package talos_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nodekit/nodekit/internal/backendtest"
)

const (
	machine = "machine:\n  token: SECRET\n"
	kubelet = machine + "  kubelet:\n"
	tainted = kubelet + "    extraConfig:\n      registerWithTaints:\n"
	atTaint = "machine.kubelet.extraConfig.registerWithTaints"

	nodeDocument    = "---\napiVersion: v1alpha1\nkind: KubeNodeConfig\n"
	kubeletDocument = "---\napiVersion: v1alpha1\nkind: KubeletConfig\n"
)

var refusals = map[string]struct{ base, place, cause string }{
	"nodeTaints":              {machine + "  type: worker\n  nodeTaints: {a: NoSchedule}", "base:4: machine.nodeTaints:", "NodeRestriction"},
	"nodeTaints with no type": {machine + "  nodeTaints: {a: NoSchedule}", "base:3: machine.nodeTaints:", "NodeRestriction"},
	"nodeTaints by merge key": {"machine:\n  <<: {nodeTaints: {a: NoSchedule}}", "base:2: machine.nodeTaints:", "NodeRestriction"},
	"control plane conflict":  {machine + "  type: controlplane\n  nodeTaints: {tier: NoSchedule}", "base:4: machine.nodeTaints.tier:", "another value"},
	"role among nodeLabels":   {machine + "  nodeLabels: {node-role.kubernetes.io/db: ''}", "base:3: machine.nodeLabels:", "node-role.kubernetes.io/db"},
	"invalid label":           {machine + "  nodeLabels: {a: SECRET/}", "base:3: machine.nodeLabels.a:", "rejects"},

	"taints flag":          {kubelet + "    extraArgs: {register-with-taints: 'SECRET:NoSchedule'}", "base:4: machine.kubelet.extraArgs.register-with-taints:", "replaces"},
	"empty taints flag":    {kubelet + "    extraArgs: {register-with-taints: ''}", "base:4:", "replaces"},
	"underscored flag":     {kubelet + "    extraArgs: {register_with_taints: [a]}", "base:4:", "replaces"},
	"labels flag":          {kubelet + "    extraArgs: {node-labels: 'a=1,tier=SECRET'}", "base:4: machine.kubelet.extraArgs.node-labels:", "gives tier another value"},
	"labels flag as list":  {kubelet + "    extraArgs: {node-labels: [tier=db, tier]}", "base:4:", "gives tier another value"},
	"role in labels flag":  {kubelet + "    extraArgs: {node-labels: node-role.kubernetes.io/db}", "base:4:", "would not start"},
	"no registration flag": {kubelet + "    extraArgs: {register-node: false}", "base:4:", "does not create its Node"},
	"no registration":      {kubelet + "    extraConfig: {registerNode: false}", "base:4: machine.kubelet.extraConfig.registerNode:", "does not create its Node"},
	"no Node":              {kubelet + "    skipNodeRegistration: yes", "base:4: machine.kubelet.skipNodeRegistration:", "no Node"},

	// https://github.com/kubernetes/kops/issues/5177
	"taint with another value": {tainted + "      - {key: tier, value: SECRET, effect: NoSchedule}", "base:6: " + atTaint + "[0]:", "tier=db:NoSchedule and another value"},
	"taint twice":              {tainted + strings.Repeat("      - {key: a, effect: NoSchedule}\n", 2), "base:7: " + atTaint + "[1]:", atTaint + "[0]"},
	"taint as text":            {tainted + "      - a=SECRET:NoSchedule", "base:6: " + atTaint + "[0]:", "not a map"},
	"taints as text":           {tainted + "        SECRET", "base:5: " + atTaint + ":", "must be a list"},
	"taint without effect":     {tainted + "      - {key: a}", "base:6:", "no valid effect"},
	"taint with a bad key":     {tainted + "      - {key: SECRET/, effect: NoSchedule}", "base:6:", "key"},
	"taint with a bad value":   {tainted + "      - {key: a, value: SECRET/, effect: NoSchedule}", "base:6:", "value"},
	"taint with a number":      {tainted + "      - {key: a, value: 010, effect: NoSchedule}", "base:6: " + atTaint + "[0].value:", "quote it"},
	"taint with a time":        {tainted + "      - {key: a, effect: NoExecute, timeAdded: '2001-12-14T00:00:00Z'}", "base:6:", "timeAdded"},

	"labels beside the document":  {machine + "  nodeLabels: {}\n" + nodeDocument, "base:3: machine.nodeLabels:", "beside a KubeNodeConfig"},
	"kubelet beside the document": {machine + "  kubelet: {}\n" + kubeletDocument, "base:3: machine.kubelet:", "beside a KubeletConfig"},
	"document twice":              {machine + nodeDocument + nodeDocument, "base:7:", "second KubeNodeConfig"},
	"document of another version": {machine + "---\nkind: KubeletConfig\napiVersion: v2", "base:5: apiVersion:", "not known"},
	"1.14: no Node":               {machine + nodeDocument + "skipNodeRegistration: true", "base:6: skipNodeRegistration:", "no Node"},
	"1.14: role":                  {machine + nodeDocument + "labels: {node-role.kubernetes.io/db: ''}", "base:6: labels:", "NodeRestriction"},
	"1.14: labels as a list":      {machine + nodeDocument + "labels: [SECRET]", "base:6: labels:", "cannot read"},
	"1.14: wrong case":            {machine + nodeDocument + "Labels: {}", "base:6: Labels:", "write labels"},
	"1.14: taint's value":         {machine + nodeDocument + "taints: {tier: 'SECRET:NoSchedule'}", "base:6: taints.tier:", "another value"},
	"1.14: taint's effect":        {machine + nodeDocument + "taints: {tier: NoExecute}", "base:6: taints.tier:", "only the pool's"},
	"1.14: taints flag":           {machine + kubeletDocument + "extraArgs: {register-with-taints: 'a:NoSchedule'}", "base:6: extraArgs.register-with-taints:", "replaces config.registerWithTaints"},
	"1.14: labels flag":           {machine + kubeletDocument + "extraArgs: {node-labels: [tier=SECRET]}", "base:6: extraArgs.node-labels:", "another value"},
	"1.14: no registration":       {machine + kubeletDocument + "config: {registerNode: false}", "base:6: config.registerNode:", "does not create"},
	"1.14: taint as text":         {machine + kubeletDocument + "config: {registerWithTaints: [SECRET]}", "base:6: config.registerWithTaints[0]:", "not a map"},
	"1.14: config as text":        {machine + kubeletDocument + "config: SECRET", "base:6: config:", "cannot read"},

	"empty":               {"", "base:", "no machine section"},
	"another format":      {"joinConfiguration: {token: SECRET}", "base:1:", "no machine section"},
	"two machine configs": {machine + "---\n" + machine, "base:4:", "line 1"},
	"unknown field":       {machine + "  type: worker\n  certs:\n    key: SECRET\n  env: {}", "base:4: machine.certs:", "does not know this field"},
	"unknown section":     {machine + "clustre:\n  token: SECRET", "base:3: clustre:", "does not know this field"},
	"secret as a field":   {machine + "  ca: {key:SECRET}", "base:3: machine.ca:", "does not know this field"},
	"wrong type":          {machine + "  install:\n    disk: /dev/sda\n    wipe: SECRET", "base:5: machine.install.wipe:", "cannot read"},
	"wrong type in list":  {machine + "  files:\n  - {path: a}\n  - {path: b, permissions: SECRET}", "base:5: machine.files[1].permissions:", "cannot read"},
	"bad base64":          {machine + "  ca:\n    crt: YQ==\n    key: SECRET", "base:5: machine.ca.key:", "cannot read"},
	"bad URL":             {machine + "cluster: {controlPlane: {endpoint: '://SECRET'}}", "base:3: cluster.controlPlane.endpoint:", "cannot read"},
	"labels as a list":    {machine + "  nodeLabels: [SECRET]", "base:3: machine.nodeLabels:", "cannot read"},
	"kubelet as text":     {machine + "  kubelet: SECRET", "base:3: machine.kubelet:", "must be a map"},
	"number as a key":     {kubelet + "    extraConfig:\n      a: {1: SECRET}", "base:5: machine.kubelet.extraConfig.a:", "does not know this field"},
	"date":                {kubelet + "    extraConfig: {a: 2001-12-14}", "base:4: machine.kubelet.extraConfig.a:", "cannot read"},
	"wrong case":          {kubelet + "    extraConfig: {RegisterWithTaints: []}", "base:4:", "write registerWithTaints"},

	"text":               {"SECRET", "base:1:", "not an object"},
	"list":               {machine + "---\n[]", "base:4:", "not a map"},
	"repeated key":       {machine + "  token: SECRET", "base:3:", `"token" is repeated`},
	"repeated secret":    {machine + "  env: {SECRET: a, SECRET: b}", "base:3:", "repeated"},
	"ambiguous merge":    {machine + "  env:\n    SECRET: a\n    <<: {SECRET: b}", "base:4:", "move the << line"},
	"secret as an alias": {"machine:\n  token: *" + backendtest.Secret[:6], "base:2:", "no anchor"},
	"open quote":         {"machine:\n  token: \"SECRET\n", "base:", "not valid YAML"},
	"broken JSON":        {`{"machine": {"token": "SECRET"`, "base:1:", "not valid"},
	"tab":                {machine + "\ttype: worker", "base:3:", "tab"},
	"template":           {machine + "  type: {{ .Values.type }}", "base:3:", "template"},
	"conflict marker":    {machine + "<<<<<<< HEAD\n", "base:3:", "merge-conflict"},
	"not text":           {machine + "\xff", "base:3:", "UTF-8"},
	"lone tag":           {machine + "  env: {é: a!, b: &c ! 010}", "base:3:", "lone !"},
	"alias cycle":        {"machine: &a {env: *a}", "base:1:", "inside"},
}

func TestMergeRefuses(t *testing.T) {
	r := backendtest.Register(t, "tier=db", "tier=db:NoSchedule")
	for name, c := range refusals {
		t.Run(name, func(t *testing.T) { backendtest.WantRefusal(t, backend, c.base, r, c.place, c.cause) })
	}
}

func TestWhatDefeatsOnlyTaintsLetsLabelsThrough(t *testing.T) {
	labels := backendtest.Register(t, "tier=db")
	for _, name := range []string{"taints flag", "no registration", "1.14: taints flag"} {
		if merged := backendtest.Merge(t, backend, refusals[name].base, labels); !strings.Contains(string(merged), `"tier": "db"`) {
			t.Errorf("%s gives:\n%s", name, merged)
		}
	}
}

func TestLimits(t *testing.T) {
	bomb := func(levels int, seed string) string {
		text := machine + "a0: &a0 " + seed + "\n"
		for i := 1; i <= levels; i++ {
			text += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 10))
		}
		return text
	}
	var wide strings.Builder
	for i := range 2001 {
		fmt.Fprintf(&wide, "    k%d: v\n", i)
	}
	for name, base := range map[string]string{
		"alias bomb":       bomb(30, "x"),
		"many values":      bomb(6, "x"),
		"long values":      bomb(2, strings.Repeat("x", 100_000)),
		"deep YAML":        machine + "a: " + strings.Repeat("[", 100_000),
		"deep closed YAML": machine + "a: " + strings.Repeat("[", 5000) + strings.Repeat("]", 5000),
		"long list":        machine + "a: [" + strings.Repeat("a,", 60_000) + "]",
		"deep JSON":        strings.Repeat(`{"a":`, 100_000),
		"wide map":         machine + "  env:\n" + wide.String(),
		"large file":       machine + strings.Repeat("# padding\n", 220_000),
	} {
		t.Run(name, func(t *testing.T) {
			backendtest.WantRefusal(t, backend, base, backendtest.Register(t, "tier=db"), "base", "the limit")
		})
	}
}
