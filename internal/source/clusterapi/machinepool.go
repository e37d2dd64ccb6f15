package clusterapi

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/gpu"
	"github.com/nodekit/nodekit/internal/instancetype"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const (
	awsMachinePool = "AWSMachinePool"
	eksMachinePool = "AWSManagedMachinePool"
)

// machinePoolProvider is a kind of infrastructure for MachinePools. Cluster API itself replaces
// nothing in one, so each provider has its own rules. The fields are paths under its spec.
type machinePoolProvider struct {
	zones, labels, taints, min, max string
	// registration is set if the cloud registers the nodes, so that no bootstrap config is needed.
	registration func(*deployment) cloudRegistration
	// makesMachines is set if each node has a Machine, through which labels are synced.
	makesMachines bool
	// image, if set, fixes what the version would otherwise choose.
	image string
	// rollsOnBootstrapName is set if a new bootstrap object replaces the nodes, and rollsOnBootstrapData if an edit to it does.
	rollsOnBootstrapName, rollsOnBootstrapData bool
	// An edit to a field that is in none of these has an unknown effect.
	replace, inPlace, immutable []string
}

// launchTemplateFields are those that the AWS provider compares with the launch template in use.
func launchTemplateFields(more ...string) []string {
	for _, field := range []string{
		"instanceType", "iamInstanceProfile", "ami", "imageLookupFormat", "imageLookupOrg", "imageLookupBaseOS", "sshKeyName",
		"additionalSecurityGroups", "instanceMetadataOptions", "enclaveOptions", "spotMarketOptions", "capacityReservationId", "privateDnsName",
	} {
		more = append(more, "awsLaunchTemplate."+field)
	}
	return more
}

// These rows are read from the AWS provider at 2cf09d785 and the Azure provider at 69ec3a40a.
var machinePoolProviders = map[string]machinePoolProvider{
	awsMachinePool: {
		zones: "availabilityZones", min: "minSize", max: "maxSize", image: "awsLaunchTemplate.ami.id", rollsOnBootstrapName: true,
		replace: launchTemplateFields("additionalTags"),
		inPlace: []string{"minSize", "maxSize", "refreshPreferences", "defaultCoolDown", "defaultInstanceWarmup", "suspendProcesses", "lifecycleHooks"},
	},
	eksMachinePool: {
		zones: "availabilityZones", labels: "labels", taints: "taints", min: "scaling.minSize", max: "scaling.maxSize",
		registration: eksRegistration, image: "awsLaunchTemplate.ami.id", rollsOnBootstrapName: true, rollsOnBootstrapData: true,
		replace: launchTemplateFields("amiVersion"),
		inPlace: []string{"labels", "taints", "scaling", "updateConfig", "nodeRepairConfig", "lifecycleHooks", "roleAdditionalPolicies"},
		immutable: []string{
			"eksNodegroupName", "subnetIDs", "roleName", "diskSize", "amiType", "remoteAccess", "capacityType",
			"availabilityZones", "availabilityZoneSubnetType", "awsLaunchTemplate.name",
		},
	},
	"AzureMachinePool": {
		makesMachines: true, image: "template.image",
		replace: []string{"template.vmSize", "template.image", "identity"},
		inPlace: []string{"strategy"},
	},
	"AzureManagedMachinePool": {
		zones: "availabilityZones", labels: "nodeLabels", taints: "taints", min: "scaling.minSize", max: "scaling.maxSize",
		registration: aksRegistration,
		inPlace:      []string{"nodeLabels", "taints", "scaling", "mode", "additionalTags", "scaleDownMode"},
		immutable: []string{
			"name", "osType", "sku", "osDiskSizeGB", "subnetName", "enableFIPS", "enableEncryptionAtHost", "maxPods", "osDiskType", "scaleSetPriority",
			"enableUltraSSD", "enableNodePublicIP", "nodePublicIPPrefixID", "kubeletConfig", "kubeletDiskType", "linuxOSConfig",
		},
	},
	// Its fields are those of the agent pool among its resources.
	"AzureASOManagedMachinePool": {
		zones: "availabilityZones", labels: "nodeLabels", taints: "nodeTaints", min: "minCount", max: "maxCount",
		registration: aksRegistration,
		inPlace:      []string{"nodeLabels", "nodeTaints", "minCount", "maxCount", "enableAutoScaling", "mode", "tags", "upgradeSettings"},
	},
}

func (d *deployment) poolProvider() (machinePoolProvider, bool) {
	provider, known := machinePoolProviders[d.infrastructure.kind]
	return provider, known && d.Kind == kindMachinePool
}

// agentPool returns the spec of the agent pool in an AzureASOManagedMachinePool.
func agentPool(spec poolspec.Value) poolspec.Value {
	for _, resource := range spec.Get("resources").Items("a list of resources") {
		if resource.Node.Get("kind").Value() == "ManagedClustersAgentPool" {
			return resource.Get("spec")
		}
	}
	return spec
}

// field returns an absent value for an empty path.
func (t *template) field(path string) poolspec.Value { return t.spec.Get(strings.Split(path, ".")...) }

// readMachinePool adds what the provider's object says of the nodes. It follows the bootstrap config.
func (d *deployment) readMachinePool() {
	provider, known := d.poolProvider()
	t := &d.infrastructure
	if !known {
		t.ref.Report(report.Note, rules.NotEvaluated, "what an edit does to the nodes of a "+t.kind+" is not known", "")
		return
	}
	for _, entry := range t.field(provider.labels).Entries("a map of strings") {
		d.kubelet.labels[entry.Key.Text()] = label{entry.Value.Text(), entry.Value}
	}
	for _, item := range t.field(provider.taints).Items("a list of taints") {
		if item.Node.IsScalar() {
			d.kubelet.addTaints(item.Scalar(), item)
			continue
		}
		read := item.Taint()
		read.Effect = cmp.Or(eksEffects[read.Effect], read.Effect)
		d.kubelet.taints = append(d.kubelet.taints, taint{read, item})
	}
	if maxPods := t.field("maxPods"); !maxPods.Absent() {
		d.kubelet.setFlag("max-pods", maxPods.Scalar(), maxPods)
	}
	// The provider's bounds count only if something other than Cluster API sets the size.
	least, most := t.field(provider.min), t.field(provider.max)
	autoscaled := hasAnnotation(d.Document, group+"/replicas-managed-by") || strings.HasPrefix(t.kind, "Azure")
	if autoscaled && !most.Absent() && d.annotation(autoscaler.MaxSize).Absent() {
		d.Min, d.Max = least.Int(0, 0), most.Int(0, 0)
		d.Locations.Min, d.Locations.Max = least.Location(), most.Location()
		d.Replicas, d.Size, d.scaledByCloud = nil, max(d.Size, d.Min), true
	}
}

var eksEffects = map[corev1.TaintEffect]corev1.TaintEffect{
	"no-schedule": corev1.TaintEffectNoSchedule, "no-execute": corev1.TaintEffectNoExecute, "prefer-no-schedule": corev1.TaintEffectPreferNoSchedule,
}

const mixedTypes = "mixedInstancesPolicy.overrides"

// machineType returns the field that names the instance type, where that is not the provider's usual one.
func (t *template) machineType(usual string) poolspec.Value {
	if overrides := t.field(mixedTypes).Items("a list of instance types"); len(overrides) > 0 {
		return overrides[0].Get("instanceType")
	}
	if inTemplate := t.field("awsLaunchTemplate.instanceType"); !inTemplate.Absent() {
		return inTemplate
	}
	return t.field(usual)
}

// checkMixedTypes tells of the types that offer less than the first, by which the autoscaler and so the pool are sized.
func (d *deployment) checkMixedTypes() {
	list := d.infrastructure.field(mixedTypes)
	if list.Node.Len() < 2 {
		return
	}
	d.Node.InstanceType = "" // a node's label may name any of them
	for _, override := range list.Items("a list of instance types")[1:] {
		name := override.Get("instanceType")
		other, known := d.in.InstanceTypes.Lookup(name.Scalar(), d.Node.Zone)
		if !known {
			other, known = instancetype.AWS(name.Scalar())
		}
		arch := other.Labels[corev1.LabelArchStable]
		differs := arch != "" && d.Node.Arch != "" && arch != d.Node.Arch
		for resource, amount := range d.machine.Capacity {
			sizesPods := resource == corev1.ResourceCPU || resource == corev1.ResourceMemory || gpu.VendorOf(resource) != ""
			differs = differs || sizesPods && amount.Cmp(other.Capacity[resource]) > 0
		}
		assumed := "each node is taken to be a " + rules.Quote(d.machine.Name) + ", as the autoscaler does, but may be a " + rules.Quote(name.Scalar())
		if !known {
			name.Report(report.Note, rules.NotEvaluated, assumed+", whose size is not known", "list it in --instance-types")
		} else if differs {
			name.Report(report.Warning, rules.NotEvaluated, assumed+", which is smaller or of another architecture",
				"mix only types of one architecture, and put the smallest first")
		}
	}
}

// nodesOfMachinePool goes by what Cluster API writes on a Node, or by the pool's provider IDs.
func nodesOfMachinePool(all []*corev1.Node, pool *manifest.Document) (nodes []*corev1.Node) {
	ids := map[string]bool{}
	for _, id := range pool.Root.Get("spec", "providerIDList").Items() {
		ids[id.Value()] = true
	}
	for _, node := range all {
		agrees := func(key, value string) bool {
			return value == "" || cmp.Or(node.Annotations[group+"/"+key], value) == value
		}
		owned := node.Annotations[group+"/owner-kind"] == kindMachinePool && node.Annotations[group+"/owner-name"] == pool.Name &&
			agrees("cluster-name", pool.Root.Get("spec", "clusterName").Value()) && agrees("cluster-namespace", pool.Namespace)
		if owned || ids[node.Spec.ProviderID] {
			nodes = append(nodes, node)
		}
	}
	return nodes
}
