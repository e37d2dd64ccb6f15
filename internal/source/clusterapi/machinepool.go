package clusterapi

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nodekit/nodekit/internal/autoscaler"
	"github.com/nodekit/nodekit/internal/manifest"
	"github.com/nodekit/nodekit/internal/report"
	"github.com/nodekit/nodekit/internal/rules"
	"github.com/nodekit/nodekit/internal/source/poolspec"
)

const awsMachinePool = "AWSMachinePool"

// machinePoolProvider is a kind of infrastructure for MachinePools. Cluster API itself replaces
// nothing in one, so each provider has its own rules. The fields are paths under its spec.
type machinePoolProvider struct {
	zones, labels, taints, min, max string
	// managed is set if the cloud registers the nodes, so that no bootstrap config is needed.
	managed bool
	// makesMachines is set if each node has a Machine, through which labels are synced.
	makesMachines bool
	// image, if set, fixes what the version would otherwise choose.
	image string
	// rollsOnBootstrapName is set if a new bootstrap object replaces the nodes.
	rollsOnBootstrapName bool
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
	"AWSManagedMachinePool": {
		zones: "availabilityZones", labels: "labels", taints: "taints", min: "scaling.minSize", max: "scaling.maxSize",
		managed: true, image: "awsLaunchTemplate.ami.id", rollsOnBootstrapName: true,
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
		zones: "availabilityZones", labels: "nodeLabels", taints: "taints", min: "scaling.minSize", max: "scaling.maxSize", managed: true,
		inPlace: []string{"nodeLabels", "taints", "scaling", "mode", "additionalTags", "scaleDownMode"},
		immutable: []string{
			"name", "osType", "sku", "osDiskSizeGB", "subnetName", "enableFIPS", "enableEncryptionAtHost", "maxPods", "osDiskType", "scaleSetPriority",
			"enableUltraSSD", "enableNodePublicIP", "nodePublicIPPrefixID", "kubeletConfig", "kubeletDiskType", "linuxOSConfig",
		},
	},
	// Its fields are those of the agent pool among its resources.
	"AzureASOManagedMachinePool": {
		zones: "availabilityZones", labels: "nodeLabels", taints: "nodeTaints", min: "minCount", max: "maxCount", managed: true,
		inPlace: []string{"nodeLabels", "nodeTaints", "minCount", "maxCount", "enableAutoScaling", "mode", "tags", "upgradeSettings"},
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
	d.readZones(provider)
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

func (d *deployment) readZones(provider machinePoolProvider) {
	t := &d.infrastructure
	list := t.field(provider.zones)
	if list.Node.Len() == 0 {
		list = d.root.Get("spec", "failureDomains")
	}
	var zones []string
	eachString(list, func(zone string, _ poolspec.Value) { zones = append(zones, zone) })
	if strings.HasPrefix(t.kind, "Azure") { // a Node's zone there is <location>-<number>
		location := d.azureLocation()
		if location == "" {
			return
		}
		for i, zone := range zones {
			zones[i] = location + "-" + zone
		}
	}
	slices.Sort(zones)
	if zones = slices.Compact(zones); len(zones) == 1 {
		d.Node.Zone = zones[0]
	}
}

func (d *deployment) azureLocation() string {
	location := d.infrastructure.spec.Node.Get("location")
	if location == nil && d.cluster != nil && d.cluster.controlPlane != nil {
		location = d.cluster.controlPlane.Root.Get("spec", "location")
	}
	return strings.ToLower(location.Value())
}

// machineType returns the field that names the instance type, where that is not the provider's usual one.
func (t *template) machineType(usual string) poolspec.Value {
	overrides := t.field("mixedInstancesPolicy.overrides").Items("a list of instance types")
	if len(overrides) > 1 {
		overrides[0].Report(report.Note, rules.NotEvaluated, "the pool mixes instance types, and each node is taken to be of the first", "")
	}
	if len(overrides) > 0 {
		return overrides[0].Get("instanceType")
	}
	if inTemplate := t.field("awsLaunchTemplate.instanceType"); !inTemplate.Absent() {
		return inTemplate
	}
	return t.field(usual)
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

// judgeMachinePoolEdit gives its effect to an edit that would replace the nodes of a MachineDeployment.
func (c *comparison) judgeMachinePoolEdit(e *poolspec.Edit) {
	provider, known := c.after.poolProvider()
	t := &c.after.infrastructure
	var why string
	switch {
	case !known:
		why = "Cluster API leaves a MachinePool's nodes to its provider, and what a " + t.kind + " does is not known"
	case e.Key == versionField && !t.field(provider.image).Absent():
		why = "the image is fixed, so a new version alone replaces no node"
	case e.Key == versionField, e.Key == failureDomains && t.kind == "AzureMachinePool":
		return
	case within(e.Key, "spec.template.spec.bootstrap") && provider.rollsOnBootstrapName:
		return
	case within(e.Key, "spec.template.spec.bootstrap"):
		why = "a " + t.kind + " replaces no node for new bootstrap data, which only later nodes get"
	default:
		why = "what a " + t.kind + " does with this edit is not known"
	}
	e.Effect = report.Unknown
	c.report(report.Warning, rules.NotEvaluated, e.Location, why, "")
}

var agentPoolSpec = regexp.MustCompile(`^resources\[\d+\]\.spec\.`)

// addMachinePoolChanges gives their effects to the changes within the provider's object.
func (c *comparison) addMachinePoolChanges(t *template, changes []report.Change) {
	provider, _ := c.after.poolProvider()
	for _, change := range changes {
		field := agentPoolSpec.ReplaceAllString(strings.TrimPrefix(change.Field, t.kind+".spec."), "")
		in := func(list []string) bool {
			return slices.ContainsFunc(list, func(parent string) bool { return within(field, parent) })
		}
		switch change.Effect = report.Unknown; {
		case c.renamed(t):
		case in(provider.replace):
			change.Effect = report.Replace
		case in(provider.inPlace):
			change.Effect = report.InPlace
		case in(provider.immutable) && change.From != nil && change.To != nil: // a field that is left out may have that default
			c.report(report.Error, rules.EditRefused, change.Location,
				fmt.Sprintf("the provider refuses this %s: the field is immutable", t.kind), "add a new pool, and remove this one")
		default:
			c.report(report.Warning, rules.NotEvaluated, change.Location, "what a "+t.kind+" does with this edit is not known", "")
		}
		c.Changes = append(c.Changes, change)
	}
}
