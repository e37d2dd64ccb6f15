package clusterapi_test

import (
	"strings"
	"testing"

	"github.com/nodekit/nodekit/plan"
)

// withProvider gives the base's MachinePool another provider's object.
func withProvider(kind, spec string) string {
	return "AWSMachinePool/a/spec = " + spec + " ; AWSMachinePool/a/kind = " + kind + " ; $mp/$spec/infrastructureRef/kind = " + kind
}

func TestMachinePool(t *testing.T) {
	const (
		upgrade = "$mp/$spec/version = v1.34.0"
		rename  = "KubeadmConfig/a > b ; $mp/$spec/bootstrap/configRef/name = b"
		unknown = "mp:unknown warning:not-evaluated"
	)
	azure, aks := withProvider("AzureMachinePool", "{template: {vmSize: Standard_D4s_v3}}"), withProvider("AzureManagedMachinePool", "{sku: Standard_D4s_v3}")
	check(t, "machinepool", []edit{
		{"", upgrade, "mp:replace"},
		{"", rename, "mp:replace"},
		{"", "AWSMachinePool/a/spec/awsLaunchTemplate/instanceType = m5.large", "mp:replace"},
		{"", "AWSMachinePool/a/spec/maxSize = 9", "mp:in-place"},
		{"", "AWSMachinePool/a/spec/awsLaunchTemplate/rootVolume/size = 9", unknown},
		{"", "KubeadmConfig/a/spec/preKubeadmCommands = [a]", "mp:unknown error:template-name-unchanged"},
		{"$mp/spec/providerIDList = [a] ; $mp/$spec/bootstrap/dataSecretName = a", "$mp/spec/providerIDList ; $mp/$spec/bootstrap/dataSecretName", ""},
		{"AWSMachinePool/a/spec/refreshPreferences/disable = true", upgrade, "mp:replace warning:rollout-held"},
		{"AWSMachinePool/a/spec/awsLaunchTemplate/ami/id = ami-1", upgrade, unknown},
		{"", "$mp/$spec/version = v1", refused},
		{"", "$mp/$spec/taints = [{key: k, effect: NoSchedule, propagation: Always}]", refused},
		{azure, upgrade, "mp:replace"},
		{azure, rename, unknown},
		{aks, "AzureManagedMachinePool/a/spec/nodeLabels/team = a", "mp:in-place"},
		{aks, "AzureManagedMachinePool/a/spec/sku = Standard_D8s_v3", refused},
		{withProvider("OtherMachinePool", "{size: 1}"), upgrade, unknown},
		{azure + " ; $mp/spec/failureDomains = ['1', '2']", "$mp/spec/failureDomains = ['2', '3']", "mp:replace warning:not-evaluated"},
		{azure + " ; $mp/spec/failureDomains = ['1', '2']", "$mp/spec/failureDomains/- = '3'", "mp:replace"},
	})
}

func TestEKSNodeGroup(t *testing.T) {
	const (
		patch      = "$mp/$spec/version = v1.33.2"
		commands   = "KubeadmConfig/a/spec/preKubeadmCommands = [a]"
		rename     = "KubeadmConfig/a > b ; $mp/$spec/bootstrap/configRef/name = b"
		noLabels   = "KubeadmConfig/a/spec = {format: cloud-config} ; "
		unknown    = "mp:unknown warning:not-evaluated"
		ownImages  = " ; AWSManagedMachinePool/a/spec/awsLaunchTemplate/imageLookupOrg = a"
		eksCluster = " ; KubeadmConfig/a > cp ; KubeadmConfig/cp/spec = {version: v1.33.0} ; KubeadmConfig/cp/kind = AWSManagedControlPlane" +
			" ; $mp > c1 ; MachinePool/c1/spec = {controlPlaneRef: {kind: AWSManagedControlPlane, name: cp}} ; MachinePool/c1/kind = Cluster"
	)
	plain := noLabels + withProvider("AWSManagedMachinePool", "{instanceType: m5.large}")
	launched := withProvider("AWSManagedMachinePool", "{awsLaunchTemplate: {instanceType: m5.large}}")
	check(t, "machinepool", []edit{
		{plain, "$mp/$spec/version = v1.34.0", "mp:replace"},
		{plain, "$mp/$spec/version = v1.32.0", unknown},
		{plain, patch, "mp:in-place"},
		{launched, patch, unknown},
		{launched + eksCluster, patch, "mp:in-place"},
		{launched + eksCluster + ownImages, patch, unknown},
		{plain, commands, "mp:in-place"},
		{plain, rename, "mp:in-place"},
		{plain, "KubeadmConfig/a/spec/joinConfiguration/nodeRegistration/kubeletExtraArgs = [{name: node-labels, value: a=b}]", "mp:in-place warning:label-wrong-route"},
		{launched, commands, "mp:replace"},
		{launched, rename, "mp:replace"},
		{plain, "AWSManagedMachinePool/a/spec/awsLaunchTemplate/sshKeyName = a", refused},
	})
}

func TestALaunchTemplateInheritsFromItsCluster(t *testing.T) {
	const (
		cluster = "AWSMachinePool/a > c1 ; AWSMachinePool/c1/spec = {region: r} ; AWSMachinePool/c1/kind = AWSCluster" +
			" ; $mp > c1 ; MachinePool/c1/spec = {infrastructureRef: {kind: AWSCluster, name: c1}} ; MachinePool/c1/kind = Cluster"
		tag    = "AWSCluster/c1/spec/additionalTags/team = a"
		images = "AWSCluster/c1/spec/imageLookupBaseOS = flatcar"
	)
	check(t, "machinepool", []edit{
		{cluster, tag, "mp:replace"},
		{cluster, images, "mp:replace"},
		{cluster, "AWSCluster/c1/spec/bastion/enabled = true", ""},
		{cluster + " ; AWSMachinePool/a/spec/additionalTags/team = own", tag, ""},
		{cluster + " ; AWSMachinePool/a/spec/awsLaunchTemplate/ami/id = ami-1", images, ""},
	})
}

func TestDeletingAPoolOfSeveralZones(t *testing.T) {
	two := "AWSMachinePool/a/spec/availabilityZones = [z1, z2] ; AWSMachinePool/a > b ; $mp > other ; MachinePool/other/$spec/infrastructureRef/name = b"
	for zones, warns := range map[string]bool{"[z1, z2, z3]": false, "[z2, z3]": true} {
		before := load(t, "machinepool").edit(t, two, "AWSMachinePool/b/spec/availabilityZones = "+zones)
		if findings := analyze(t, before, before.edit(t, "$mp")).Findings; hasMessage(findings, `the zone "z1"`) != warns {
			t.Errorf("%s: %+v", zones, findings)
		}
	}
}

func TestMixedInstanceTypes(t *testing.T) {
	for second, warns := range map[string]bool{"r6i.xlarge": false, "c5.xlarge": true, "m6g.xlarge": true} {
		after := load(t, "machinepool").edit(t, "AWSMachinePool/a/spec/mixedInstancesPolicy/overrides = [{instanceType: m5.xlarge}, {instanceType: "+second+"}]")
		if findings := analyze(t, nil, after).Findings; hasMessage(findings, "smaller or of another architecture") != warns {
			t.Errorf("%s: %+v", second, findings)
		}
	}
}

// podOn returns a file with a pod that has a node selector.
func podOn(t *testing.T, selector string) plan.Input {
	return plan.Files(load(t, "machinepool").edit(t, "$mp/apiVersion = v1 ; $mp/spec = {nodeSelector: {"+selector+"}, "+
		"containers: [{name: c, resources: {requests: {cpu: 3}}}]} ; $mp/kind = Pod ; AWSMachinePool/a ; KubeadmConfig/a").write(t))
}

func TestACloudsOwnLabelsAndTaintsAreKnown(t *testing.T) {
	aks := withProvider("AzureManagedMachinePool", "{sku: Standard_D4s_v3, mode: User}")
	eks := withProvider("AWSManagedMachinePool", "{instanceType: m5.xlarge, eksNodegroupName: a}")
	for _, tt := range []struct {
		pool, successor, selector string
		strands                   bool
	}{
		{aks, "AzureManagedMachinePool/a/spec/name = b", "kubernetes.azure.com/mode: user", false},
		{aks, "AzureManagedMachinePool/a/spec/name = b", "agentpool: a", true},
		{aks, "AzureManagedMachinePool/a/spec/scaleSetPriority = Spot", "", true},
		{eks, "AWSManagedMachinePool/a/spec/capacityType = spot", "eks.amazonaws.com/nodegroup: a", false},
		{eks, "AWSManagedMachinePool/a/spec/capacityType = spot", "eks.amazonaws.com/capacityType: ON_DEMAND", true},
	} {
		before := load(t, "machinepool").edit(t, tt.pool, `$mp/$spec/bootstrap = {dataSecretName: ""}`)
		after := before.edit(t, "$mp/metadata/name = next", tt.successor)
		report, err := plan.Analyze(t.Context(), plan.Files(before.write(t)), plan.Files(after.write(t)), plan.Options{Workloads: podOn(t, tt.selector)})
		must(t, err)
		if strings.Contains(verdict(report), "error:workload-stranded") != tt.strands {
			t.Errorf("%+v: %+v", tt, report.Findings)
		}
	}
}

func TestAManagedPoolsNodesAreKnown(t *testing.T) {
	workload := podOn(t, "team: a, topology.kubernetes.io/zone: z1")
	before := load(t, "machinepool").edit(t, "AWSMachinePool/a/spec = {labels: {team: a}, availabilityZones: [z1], awsLaunchTemplate: {instanceType: m5.xlarge}}",
		"AWSMachinePool/a/kind = AWSManagedMachinePool", `$mp/$spec/infrastructureRef/kind = AWSManagedMachinePool ; $mp/$spec/bootstrap = {dataSecretName: ""}`)
	for change, strands := range map[string]bool{
		"labels/other = b": false, "labels/team = b": true, "taints = [{key: k, value: v, effect: no-schedule}]": true,
		"awsLaunchTemplate/instanceType = m5.large": true, "availabilityZones = [z2]": true,
	} {
		after := before.edit(t, "AWSManagedMachinePool/a/spec/"+change)
		report, err := plan.Analyze(t.Context(), plan.Files(before.write(t)), plan.Files(after.write(t)), plan.Options{Workloads: workload})
		must(t, err)
		if strings.Contains(verdict(report), "error:workload-stranded") != strands {
			t.Errorf("%s: %+v", change, report.Findings)
		}
	}
}
